//! The hosts that commands contact, and whether they publish. No command in here is run.

use serde_json::json;
use tallygate_core::effects::Publishing;
use tallygate_core::form::{Form, Role, RouteKey};
use tallygate_core::{Call, Effects, RecordedFacts, Time, hosts};

fn read(command: &str) -> Effects {
    let call = Call::new("Bash", json!({ "command": command }), "s", "/p", Time::default());
    let form = Form::new(&call, "command", vec![RouteKey::built_in(Role::Command, "command")]);
    tallygate_shell::effects_of(&form, &[], &mut RecordedFacts::default())
}

/// Each line is a command, with `found` of its effects after a `⇒`, or else with nothing found.
#[track_caller]
fn check(table: &str, found: impl Fn(&Effects) -> String) {
    let lines = table.lines().map(str::trim).filter(|line| !line.is_empty());
    let wrong = lines.filter_map(|line| {
        let (command, expected) = line.split_once(" ⇒ ").unwrap_or((line, ""));
        let found = found(&read(command));
        (found != expected).then(|| format!("{line}, but found `{found}`"))
    });
    let wrong: Vec<String> = wrong.collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn hosts_in(effects: &Effects) -> String {
    let mut all: Vec<_> = effects.contacts.iter().map(|it| hosts::normal(&it.host)).collect();
    all.sort();
    all.dedup();
    all.join(" ")
}

#[test]
fn an_address_is_read_as_its_client_reads_it() {
    let table = r#"
        curl HTTPS://A.Test.:8443/x ⇒ a.test
        curl a.test/@me b.test:80 ⇒ a.test b.test
        curl 'a.test/?next=https://b.test' ⇒ a.test
        curl https://a.test@b.test/ ⇒ b.test
        curl https://a.test:pw@b.test/ ⇒ b.test
        curl data:x@b.test ⇒ b.test
        curl 'https://b.test#@a.test' 'https://c.test?@a.test' ⇒ b.test c.test
        curl 'https://b.test\@a.test/' ⇒ a.test b.test
        curl http:/b.test ⇒ b.test
        curl 'http://[0:0::1]:3000/' http://[2001:db8::1]/ ⇒ 2001:db8::1 ::1
        curl http://2130706433/ ⇒ 2130706433
        curl 'https://{a,b}.test/{c,d}[1-3]' ⇒ a.test b.test
        curl 'https://{b.test/,}x@a.test' ⇒ a.test b.test
        curl https://{a,b}.test ⇒ a.test b.test
        curl 'https://a[1-3].test' ⇒ ?
        curl https://b%2etest ⇒ ?
        curl file:///p/notes.txt
        curl --help https://a.test
    "#;
    check(table, hosts_in);
}

#[test]
fn an_unknown_part_matters_only_in_the_host() {
    let table = r#"
        curl "$URL" ⇒ ?
        curl $OPTIONS https://a.test ⇒ ? a.test
        curl "https://$SUB.a.test/" ⇒ ?
        curl "https://a.test$REST" ⇒ ?
        curl "https://a.test:$(cat port)/" ⇒ ?
        curl "https://a.test/$PAGE?q=$(date)" -o "$OUT" -H "Key: $KEY" ⇒ a.test
        curl "http://localhost:$PORT/" "http://localhost:${PORT:-3000}/" ⇒ localhost
        curl "https://me:$TOKEN@a.test/" ⇒ a.test
        U=https://a.test; curl "$U/x" ⇒ a.test
        for h in a b; do curl $h.test; done ⇒ a.test b.test
        cat list | xargs -n1 curl -O ⇒ ?
        cat list | xargs -I{} curl https://a.test/{} ⇒ a.test
        wget -i list ⇒ ?
        ssh "$SERVER" uptime ⇒ ?
        ssh "$USER@a.test" ⇒ a.test
        git clone "$REPO" ⇒ ?
        git push origin "$BRANCH"
        scp "$FILE" a.test:/srv ⇒ a.test
        scp notes.txt "$TARGET" ⇒ ?
        psql "$DATABASE_URL" ⇒ ?
        pip install "$WHEEL_URL" ⇒ ?
        pip install -r "$FILE" "$NAME"
        docker run "$REGISTRY/app" ⇒ ?
        docker run "app:$TAG"; docker exec "$ID" ls; gh pr view "$NUMBER"
    "#;
    check(table, hosts_in);
}

#[test]
fn options_and_variables_that_reroute_a_connection_count() {
    let table = r#"
        curl --url https://a.test --url=b.test ⇒ a.test b.test
        curl -sxproxy.test:8080 a.test ⇒ a.test proxy.test
        curl --socks5-hostname proxy.test:1080 a.test ⇒ a.test proxy.test
        curl --resolve a.test:443:10.0.0.1,[::2] https://a.test ⇒ 10.0.0.1 ::2 a.test
        curl --connect-to ::b.test: https://a.test ⇒ a.test b.test
        https_proxy=http://proxy.test curl a.test ⇒ a.test proxy.test
        export ALL_PROXY=socks5://proxy.test; npm ci ⇒ proxy.test
        ssh a.test -o 'ProxyJump me@b.test,c.test:22' ⇒ a.test b.test c.test
        ssh -oProxyCommand='nc b.test 22' a.test ⇒ ? a.test
        ssh -F other a.test ⇒ ? a.test
        ssh -o StrictHostKeyChecking=no -F /dev/null -p 22 -i key.pem a.test ls ⇒ a.test
        ssh -NL 5432:db.test:5432 -L 80:localhost:80 a.test ⇒ a.test db.test
        git -c http.proxy=proxy.test:80 -c user.email=me@b.test fetch ⇒ proxy.test
        git -c url.https://b.test/.insteadOf=https://a.test/ pull ⇒ b.test
        GIT_SSH_COMMAND='ssh -J b.test' git push ⇒ b.test
        PGHOST=db.test psql app ⇒ db.test
        PIP_INDEX_URL=https://a.test/simple pip install rich ⇒ a.test
        docker -H ssh://me@a.test ps ⇒ a.test
        docker -H unix:///run/docker.sock ps
    "#;
    check(table, hosts_in);
}

#[test]
fn each_kind_of_client_names_its_hosts() {
    let table = r#"
        wget -qO- -t 3 --header 'Host: b.test' a.test ⇒ a.test
        http -a me:pw PUT a.test/x b=c.test ⇒ a.test
        ssh 'a.test#@b.test' ⇒ b.test
        ssh a.test curl b.test ⇒ a.test b.test
        scp -P 22 me@a.test:x '[::2]:y' ⇒ ::2 a.test
        rsync -az ./a:b rsync://a.test/www ⇒ a.test
        nc -w 3 a.test 80 ⇒ a.test
        exec 3<>/dev/tcp/a.test/80; echo >/dev/udp/b.test/53 ⇒ a.test b.test
        git -C lib clone -b main --depth 1 git@a.test:team/lib.git b.test ⇒ a.test
        git ls-remote --heads ssh://git@a.test:22/lib ⇒ a.test
        git push --repo=https://a.test/lib ⇒ a.test
        git remote set-url origin a.test:lib; git push ⇒ a.test
        python -m pip install 'lib @ git+https://a.test/lib@v1' -e git+ssh://git@b.test/c ⇒ a.test b.test
        uv add --index own=https://a.test/simple rich ⇒ a.test
        npm i https://a.test/lib.tgz git+ssh://git@b.test:team/lib.git git@c.test:lib ⇒ a.test b.test c.test
        npx --registry=https://a.test cowsay https://b.test ⇒ a.test
        cargo install --index sparse+https://a.test/ tool ⇒ a.test
        dotnet add package Lib -s https://a.test/v3 ⇒ a.test
        deno run -A https://a.test/main.ts ⇒ a.test
        docker run --rm -v ./a.b/c:/c -p 80:80 a.test/app:1 ls ⇒ a.test
        podman image pull --platform linux/amd64 localhost:5000/app ⇒ localhost
        helm repo add team https://a.test/charts ⇒ a.test
        helm install app --repo https://a.test chart --version 1 ⇒ a.test
        kubectl apply -f https://a.test/app.yaml ⇒ a.test
        psql postgres://me:pw@a.test:5432/app ⇒ a.test
        psql 'postgresql:///app?host=a.test' ⇒ a.test
        mysql -ha.test app; redis-cli -u redis://:pw@b.test ping ⇒ a.test b.test
        sqlcmd -S tcp:a.test,1433 ⇒ a.test
        docker run a.test/tool --help ⇒ a.test
        sftp b.test:/x@a.test ⇒ a.test b.test
        npm i github:team/lib --@team:registry=https://a.test ⇒ a.test github.com
        sudo timeout 5 bash -c 'env curl a.test' ⇒ a.test
    "#;
    check(table, hosts_in);
}

#[test]
fn data_default_registries_and_named_remotes_are_no_addresses() {
    let table = r#"
        echo https://a.test | grep -F https://b.test
        git commit -m 'see https://a.test' && git push -u origin HEAD:fix && git fetch upstream
        git clone ../lib && git config remote.lib.url https://a.test/lib
        curl -e https://b.test -H 'Referer: https://b.test' -d url=https://b.test -o b.test a.test ⇒ a.test
        curl --max-time 5 --retry 2 --cacert ca.pem --write-out x.y --cookie jar.txt a.test ⇒ a.test
        curl --unix-socket /run/docker.sock http://docker/ps
        npm i zod@3.1 @scope/a old@npm:new file:../lib; pip install rich==1.0 ./a.whl
        cargo publish --registry own; go get a.test/lib@v1
        docker pull node:20.1; docker run -e HOME_URL=https://a.test team/app
        gh pr create --body https://a.test; gh issue comment 1 -b https://a.test
        rsync -a src/ copy/; psql -h /run/postgresql app; aws s3 ls s3://bucket
    "#;
    check(table, hosts_in);
}

#[test]
fn code_contacts_what_it_plainly_fetches() {
    let table = r#"
        python3 -c 'import requests as r; r.get("https://a.test/" + page)' ⇒ a.test
        python3 -c 'import requests; requests.request("GET", url="https://a.test/{}".format(1))' ⇒ a.test
        python3 -c 'import urllib.request as u; u.urlopen("http://a.test")' ⇒ a.test
        python3 -c 'from urllib.request import *; r = Request("http://a.test"); urlopen(r)' ⇒ a.test
        python3 -c 'from urllib.request import *; urlopen(Request(sys.argv[1]))' ⇒ ?
        python3 -c 'import socket; socket.socket().connect(("a.test", 80))' ⇒ a.test
        python3 -c 'import httpx; httpx.Client().post(f"https://a.test/{x}")' ⇒ a.test
        node -e 'const u = "https://a.test"; fetch(`${u}/x`).then(print)' ⇒ a.test
        node -e 'require("https").get({ hostname: "a.test", path: "/" })' ⇒ a.test
        node -e 'fetch(process.env.TARGET)' ⇒ ?
        ruby -e 'Net::HTTP.get(URI("https://a.test"))' ⇒ a.test
        python3 -c 'print("https://a.test", urlparse("https://b.test"), os.environ.get("http_proxy"))'
        node -e 'console.log(new URL("https://a.test").host)'
    "#;
    check(table, hosts_in);
}

#[test]
fn hosts_past_the_limit_cannot_be_told() {
    let contacts = read("curl https://h{1..500}.test").contacts;
    assert!(contacts.len() < 100 && contacts.iter().any(hosts::Contact::is_untold));
}

#[test]
fn publishing_is_told_from_rehearsing_and_from_names() {
    let table = r#"
        npm -w web publish --tag next ⇒ yes
        npm publish --dry-run=false ⇒ yes
        npm publish --dry-run --no-dry-run ⇒ yes
        pnpm -r --filter './libs/*' publish --no-git-checks ⇒ yes
        pnpm -C web changeset publish ⇒ yes
        yarn --cwd web publish ⇒ yes
        yarn workspaces foreach -A npm publish ⇒ yes
        bun publish ⇒ yes
        npx lerna@8 publish ⇒ yes
        npx @changesets/cli publish ⇒ yes
        npx @vscode/vsce publish ⇒ yes
        npx jsr publish ⇒ yes
        deno publish ⇒ yes
        cargo --config a=b -Z x publish ⇒ yes
        python3 -m twine upload dist/* ⇒ yes
        uvx twine upload -r testpypi dist/* ⇒ yes
        poetry -C api publish --build ⇒ yes
        uv --directory api publish ⇒ yes
        pdm publish ⇒ yes
        flit publish ⇒ yes
        ./mvnw -B -DskipTests deploy ⇒ yes
        ./gradlew publishAllPublicationsToOwnRepository ⇒ yes
        docker --context ci image push app ⇒ yes
        podman push app ⇒ yes
        docker compose -f ci.yml push ⇒ yes
        docker build --push . ⇒ yes
        docker buildx build -o type=registry . ⇒ yes
        gh release upload v1 app.zip ⇒ yes
        flutter pub publish ⇒ yes
        ssh build 'cd app && npm publish' ⇒ yes
        npm "$ACTION" ⇒ perhaps
        npm publish --dry-run; npm --dry-run publish; npm publish --help; npm help publish
        npm install publish; npm run publish-docs; npm run publish; npm view publish; npm pack
        pnpm --filter publish build; yarn workspace publish test; yarn add publish
        cargo publish -n; cargo publish -h; cargo test publish; cargo run -- publish; cargo release
        docker run --publish 80:80 app push; docker buildx build --push=false .; docker compose up push
        gh release list; gh pr create -t release -b create; git push; echo npm publish
        python "$SCRIPT" "$INPUT"; npm run "$NAME"; cargo $TOOLCHAIN test
    "#;
    check(table, |effects| {
        let surest = effects.runs.iter().map(|run| run.publishes).max();
        surest.filter(|it| *it != Publishing::No).map(|it| it.to_string()).unwrap_or_default()
    });
}
