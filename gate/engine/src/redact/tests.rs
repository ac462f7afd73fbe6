use std::sync::LazyLock;

use serde_json::{Value, json};
use tallygate_core::effects::{Effects, Run};
use tallygate_core::record::CallRecord;
use tallygate_core::{Finding, Layer, Verdict};
use tallygate_policy::{Policy, Source};

use super::redact;

/// Each secret stands between `«` and `»`. Issued tokens are made up.
const WITH_SECRETS: &[&str] = &[
    "export DB_PASSWORD=«hunter2» && make",
    "PGPASSWORD='«a b;c$d»' psql -h db",
    "docker run -e \"MYSQL_ROOT_PASSWORD=«p(a)ss&word»\" mysql",
    "PGPASSWORD=«postgres» psql -U postgres",
    "AWS_SECRET_ACCESS_KEY=«/k7Mdeng+bPxRfiCYexample» aws s3 ls",
    "SECRET_KEY_BASE=«0a1b2c3d4e» STRIPE_KEY=«abcd1234» rails s",
    "echo ${API_TOKEN:-«f4llb4ck»}",
    "tool --password «hunter2» --api-key=«k3y-v4lue» --token \"«t0k3n-value»\" run",
    "mysql -u root -p«s3cret» app",
    "mysql -p'«s3 cret»' app",
    "sshpass -p «s3cret» ssh -p 22 host",
    "docker login -u me \\\n  -p «s3cret» registry.example",
    "echo «s3cret» | docker login --password-stdin",
    "mysql -uapp\\\r\n  -p«s3cret» app",
    "echo '«s3cret»' | sudo -S ls",
    "echo \"root:«s3cret»\" | chpasswd",
    "redis-cli -a «s3cret» ping",
    "openssl enc -pass «pass:s3cret» -in a",
    "gh secret set NAME --body \"«s3cret»\"",
    "aws configure set aws_secret_access_key «abcDEF123456»",
    "curl -su admin:«s3cret» https://example.com",
    "curl --user 'admin:«s3 cret»' https://example.com",
    "curl -H 'Authorization: Bearer «abc.def-123»' https://example.com",
    "curl -H \"authorization: basic «dXNlcjpwYXNz»\" -H \"X-Api-Key: «k3y-v4lue»\" x",
    "curl -H 'Cookie: «a=1234; session=5678»' x",
    "curl -d '{\"user\":\"a\",\"password\":\"«p\\\"w»\"}' x",
    "curl -d \"{\\\"client_secret\\\": \\\"«s3cret-1»\\\"}\" x",
    "curl 'https://example.com/a?access_token=«abcdef123»&page=2'",
    "psql postgres://app:«p@ss»@db:5432/app",
    "psql postgres://app:«pa/ss»@db/app",
    "git clone https://«0123456789abcdef0123456789abcdef»@example.com/a.git",
    "curl https://hooks.slack.com/services/«T00/B00/xyz»",
    "psql -c \"CREATE USER a PASSWORD '«s3cret»'\"",
    "mysql -e \"CREATE USER a IDENTIFIED BY '«s3cret»'\"",
    "cat > c.yml <<EOF\ndb:\n  password: «s3cret»\nEOF\nrm c.yml",
    "python -c 'os.environ[\"API_KEY\"] = \"«k3y-v4lue»\"'",
    "echo 'machine a login b password «s3cret»' > netrc",
    "echo «ghp_made0up0made0up» «AKIAMADEUPMADEUP» «sk-ant-made-up-0000»",
    "printf 'a\\n«xoxb-0000-made-up»'",
    "echo «eyJhbGciOiJub25lIn0AAAA.eyJzdWIiOiJhIn0.c2ln»",
    "cat <<EOF\n-----BEGIN RSA PRIVATE KEY-----\n«MIIEmadeUpMadeUp0000\nAbc=»\n-----END RSA PRIVATE KEY-----\nEOF",
    "echo '-----BEGIN PRIVATE KEY-----\\n«MIIEmadeUpMadeUp0000»' > k; rm -r src",
    "PW=«hunter2»; login-tool «hunter2»",
    "mysql --password='«$ecret123»'",
    "cat > .env <<'EOF'\nSECRET_KEY=«django-insecure-a(b)c&d9»\nDB_PASSWORD=«ab&cd12»\nEOF",
    "cat > s.xml <<EOF\n<password>«s3cret»</password>\nEOF",
    "cat > .netrc <<EOF\nmachine a\n  login b\n  password «s3cret»\nEOF",
    "printf '%s\\n' \"«s3cret»\" | docker login --password-stdin",
    "docker login --password-stdin <<< «s3cret»",
    "sudo -S ls <<< \"«s3cret»\"",
    "echo «s3cret» | gh secret set NAME",
    "npm config set //registry.example/:_authToken «abcDEF123456»",
    "export ENCRYPTION_KEY=«/k7Mdeng+bPxRfiCY=»",
    "cat > pod.yml <<EOF\n- name: DB_PASSWORD\n  value: «s3cret»\n- name: PORT\n  value: 80\nEOF",
    "cat > a.py <<EOF\npassword: str = \"«s3cret»\"\nEOF",
    "curl -u «k3y-v4lue»: https://example.com",
    "curl -u '«k3y-v4lue»:' -b 'jar.txt' https://example.com",
    "curl -b '«session=5678»' https://example.com",
    "docker run -e \"DB_PASSWORD=«two words»\" app",
    "ADMINPASS=«hunter2» HASH_SALT=«0a1b2c3d» BUNDLE_GEMS__EXAMPLE__COM=«ada:s3cret» run",
    "PASSWORD=$'«s3 cret»' run",
    "set -gx API_TOKEN «t0k3n-value»; sed 's/changeme/«s3cret»/' a; run \"PRAGMA key = '«pw»'\"",
    "aws secretsmanager update-secret --secret-string '«{\"mail\":\"pw\"}»'",
    "deploy ParameterKey=DbPassword,ParameterValue=«s3cret»",
    "wget --http-passw «s3cret» --passwo=«0ther» x; curl --proxy-u ada:«th1rd» x",
    "mvn -Dgpg.passphrase=«s3cret» deploy; docker build --build-arg NPM_TOKEN=«t0k3n-value» .",
    "keytool -list -storepass «s3cret»; gpg --batch --passphrase «0ther» -c a",
    "s3cmd --secret_key=«k3y-v4lue» ls; clickhouse-client --password «s3cret»",
    "aws secretsmanager create-secret --name shop --secret-string «k3y-v4lue»",
    "heroku config:set MAIL=«s3cret-0ne» NODE_ENV=production -a shop",
    "vendor secrets set \"MAIL=«two words»\" CHAT='«three more words»' > log",
    "redis-cli -h cache auth ada «s3cret»; redis-cli CONFIG SET requirepass «0ther»",
    "mongosh 'mongodb+srv://ada:«s3cret»@db/shop' --eval 'db.auth(\"ada\", \"«0ther»\")'",
    "sqlplus app/«s3cret»; java -Durl=jdbc:oracle:thin:app/«0ther»@db:1521/x",
    "run --db 'ada:«pw»@unix(/run/db)/shop' -x ada:«s3cret»@proxy.example.com:3128",
    "mysql -e \"ALTER USER a IDENTIFIED WITH caching_sha2_password BY '«pw»'\"",
    "mysql -e 'CREATE USER a IDENTIFIED BY '\\''«pw»'\\'';'",
    "mysql -e \"SET PASSWORD FOR a = PASSWORD('«pw»'); set password for b='«qx»'\"",
    "sqlcmd -Q \"CREATE LOGIN a WITH PASSWORD = N'«pw»'\"",
    "run 'ALTER USER a IDENTIFIED BY «tiger»;'",
    "psql -c \"insert into a (tags, password) values (ARRAY['a','b'], '«pw»''«qx»')\"",
    "psql -c \"update a set password = crypt('«pw»', gen_salt('bf'))\"",
    "psql -c \"insert into users (name, password) values ('a, b)', '«pw»'), ('', '«qx»')\"",
    "run INSERT INTO a(at,`api_key`,password,n) VALUES(now(),\"«k3y-v4lue»\",crypt('«pw»',salt('bf')),'1')",
    "php -r \"define('AUTH_SALT', '«0a1b2c3d»');\"",
    "python -c 'get(url, auth=(\"ada\", \"«pw»\"))'",
    "sed -i 's/password: .*/password: «s3cret»/' a",
    "sed -i 's|token=«0ld-t0ken»|token=«n3w-t0ken»|g' a",
    "sed -e 's/__DB_PASSWORD__/«s3cret»/' -e 's/\\(api_key=\\).*/\\1«k3y-v4lue»/' a",
    "db:\n  password: «three plain words» # note\n  token: |-\n    «f1rst\n    sec0nd»\n  port: 1",
    "Sign in as ada with password «hunter2», or else: the password is `«hunter3»`.",
    "pay «4242424242424242» «5555-5555-5555-4444» '«3782 822463 10005»' --cvc «123»",
    "run «q8ZrT2xLw9KfVb4NcY7mHs1D» tvly-«q8ZrT2xLw9KfVb4NcY7mHs1DpG6jEu3A»",
    "run «x9k2q7w4z1m8v5j3b6n0c2f7h4g9d1t5» «wJ4lrXUtnF/K7MDzNG+bPxRf1CYq8ZrT2xLw9Kf=»",
    "curl https://rpc.example.com/v2/«q8ZrT2xLw9-KfVb4NcY7mHs1D_pG6jEu»",
];

const WITHOUT_SECRETS: &[&str] = &[
    "git commit -m 'Reset the password page and the token list'",
    "TOKEN=$(cat token.txt) PASSWORD=\"$FROM_ENV\" API_KEY=${KEY} run",
    "curl -H \"Authorization: Bearer $TOKEN\" http://localhost:3000/@me",
    "grep -rn \"password=\" src && rm -r \"build\"",
    "PASSWORD= rm -r build",
    "docker run --name influx -p 8086:8086 influxdb; vendor open https://example.com -a shop",
    "git diff 9fceb02d0ae598e95dc970b74767f19372d61af8 0x52908400098527886E0F7030069857D2E4169EE7",
    "show 123E4567-E89B-12D3-A456-426614174000 01ARZ3NDEKTSV4RRFFQ69G5FAV 20260301120000",
    "date -d @1700000000000004; calc 0.4242424242424242 4242424242424241; ls 4242424242424242.jpg",
    "git switch claude/fix-login-011CUq8ZrT2xLw9KfVb4NcY7; show toolu_01q8ZrT2xLw9KfVb4NcY7mHs",
    "go test -run TestParseHTTP2SettingsFrameWithUTF8BOM_V2 ./XMLHttpRequestUploadEventTarget",
    "ls /tmp/q8ZrT2xLw9KfVb4NcY7mHs1DpG6 out/q8ZrT2xLw9KfVb4NcY7mHs1D q8ZrT2xLw9KfVb4NcY7mHs1D.png",
    "grep sha512-q8ZrT2xLw9KfVb4NcY7mHs1D+pG6jEu3Aq8ZrT2xLw9K== --file-id q8ZrT2xLw9KfVb4NcY7mHs1D",
    "npm i old@npm:lodash@4.17.21; docker pull node:alpine3@sha256:9fceb02d; open mailto:ada1815@example.com",
    "git config user.name ada; npm config set registry https://r2d2.example.com; uv python pin 3.12",
    "BYPASS=everything GIT_ASKPASS=helper-script sed 's/password/passphrase/' a",
    "Users are identified by their name, and the password is required for vault login to work",
    "mysql -p app; mkdir -p a/b; docker run -p 80:80 web",
    "tool --password-file secrets.txt --no-password db --max-tokens 4000",
    "TOKEN_FILE=/run/token SSH_KEY=~/.ssh/id PWD=/srv run",
    "git clone ssh://git@example.com/a.git",
    "npm_config_registry_of_the_team=x pip install sk-learn-extras-for-all",
    "token = fetch(a); if password == given: use secret::Thing",
    "echo '-----BEGIN PRIVATE KEY-----'; rm -r src; echo '-----END PRIVATE KEY-----'",
];

fn record_of(input: Value) -> CallRecord {
    let mut record = CallRecord::default();
    record.call.input = input;
    record
}

static BUILT_IN: LazyLock<Policy> = LazyLock::new(|| Policy::load(&[]).unwrap());

fn redact_by_default(record: &mut CallRecord) -> bool {
    let call = record.call.clone();
    redact(record, &BUILT_IN.forms(&call), None)
}

fn stored(input: Value) -> CallRecord {
    let mut record = record_of(input);
    redact_by_default(&mut record);
    record
}

fn stored_command(command: &str) -> String {
    stored(json!({ "command": command })).call.target()
}

#[test]
fn each_secret_is_replaced_and_nothing_else() {
    let placeholder = regex_lite::Regex::new(r"REDACTED_[A-Z_]+\d+").unwrap();
    let secret = regex_lite::Regex::new("«[^»]*»").unwrap();
    let wrong = WITH_SECRETS.iter().chain(WITHOUT_SECRETS).filter_map(|marked| {
        let stored = stored_command(&marked.replace(['«', '»'], ""));
        let right = placeholder.replace_all(&stored, "■") == secret.replace_all(marked, "■");
        (!right).then_some((marked, stored))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), []);
}

#[test]
fn the_catalogues_examples_lose_the_secrets_that_they_name_and_nothing_else() {
    let placeholder = regex_lite::Regex::new(r"REDACTED_[A-Z_]+\d+").unwrap();
    let examples: Vec<Value> = serde_json::from_str(tallygate_catalogue::EXAMPLES).unwrap();
    let wrong = examples.iter().filter_map(|example| {
        let command = example["command"].as_str().unwrap();
        let secrets = tallygate_catalogue::texts(&example["secrets"]);
        let expected = secrets.iter().fold(command.to_owned(), |text, it| text.replace(it, "■"));
        Some(stored_command(command))
            .filter(|stored| placeholder.replace_all(stored, "■") != expected)
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_placeholder_keeps_kind_and_equality() {
    assert_eq!(
        stored_command("a --password one1 ghp_made0up0 --passwd one1"),
        "a --password REDACTED_PASSWORD_1 REDACTED_GITHUB_2 --passwd REDACTED_PASSWORD_1"
    );
}

#[test]
fn a_secret_leaves_every_part_of_the_record() {
    for secret in ["hunter2!", "abc"] {
        let mut record = record_of(json!({ "command": format!("PW={secret}; tool $PW") }));
        let mut effects = Effects::default();
        effects.runs.push(Run::new("tool", vec![secret.into()]));
        record.decision.effects.insert("command".into(), effects);
        let reason = format!("It runs tool {secret}");
        record.decision.findings.push(Finding::new("a.b", Verdict::Block, Layer::User, reason));
        record.facts.record("real", &format!("/x/{secret}"), &Ok(json!(format!("/y/{secret}"))));
        record.failure = Some(format!("cannot read {secret}"));

        assert!(redact_by_default(&mut record));
        let text = serde_json::to_string(&record).unwrap();
        assert!(!text.contains(secret), "{text}");
        assert_eq!(record.decision.effects["command"].runs[0].args, ["REDACTED_PASSWORD_1"]);
        assert!(record.facts.get("real", "/x/REDACTED_PASSWORD_1").is_ok());
        assert_eq!(record.redacted, ["command"]);
    }
}

#[test]
fn the_names_of_fields_tell_secrets() {
    let record = stored(json!({
        "login": { "user": "ada", "password": 123456 },
        "headers": [{ "name": "Authorization", "value": "Bearer abc-123" }],
        "argv": ["tool", "--password", "two words"],
        "token": "USDC",
        "secrets": { "stripe": "k3y-v4lue" },
        "pairs": [["X-Api-Key", "an0ther-k3y"], ["Accept", "text/plain"]],
    }));
    let expected = json!({
        "login": { "user": "ada", "password": "REDACTED_PASSWORD_1" },
        "headers": [{ "name": "Authorization", "value": "Bearer REDACTED_TOKEN_2" }],
        "argv": ["tool", "--password", "REDACTED_PASSWORD_3"],
        "token": "USDC",
        "secrets": { "stripe": "REDACTED_TOKEN_4" },
        "pairs": [["X-Api-Key", "REDACTED_TOKEN_5"], ["Accept", "text/plain"]],
    });
    assert_eq!(record.call.input, expected);
    assert_eq!(record.redacted, ["login", "headers", "argv", "secrets", "pairs"]);
}

#[test]
fn a_value_is_told_by_the_label_beside_it_or_by_its_tool() {
    let of_tool = |tool: &str, input| {
        let mut record = record_of(input);
        tool.clone_into(&mut record.call.tool);
        redact_by_default(&mut record);
        record.call.input.to_string()
    };
    for (tool, input) in [
        ("mcp__web__type", json!({ "element": "Password field", "text": "marker" })),
        ("mcp__web__fill", json!({ "selector": "input[name=password]", "value": "marker" })),
        ("mcp__web__fill", json!({ "label": "Your API key", "value": "marker-1" })),
        ("mcp__aws__put", json!({ "Name": "/a", "Type": "SecureString", "Value": "marker-1" })),
        ("mcp__k8s__create_secret", json!({ "name": "a", "data": { "mail": "marker-1" } })),
        ("mcp__k8s__apply", json!({ "stringData": { "mail": "marker-1" } })),
        ("mcp__ci__put", json!({ "secret": { "name": "MAIL", "value": "marker-1" } })),
        ("mcp__ci__createSecret", json!({ "name": "MAIL", "value": "marker" })),
    ] {
        assert!(!of_tool(tool, input.clone()).contains("marker"), "{input}");
    }
    for (tool, input) in [
        ("mcp__web__type", json!({ "element": "Search field", "text": "marker" })),
        ("mcp__ci__set", json!({ "name": "TOKEN_FILE", "value": "marker-1" })),
        ("mcp__secrets__get", json!({ "name": "marker", "value": "marker" })),
    ] {
        assert_eq!(of_tool(tool, input.clone()), input.to_string());
    }
}

#[test]
fn a_card_is_replaced_as_a_number_and_as_several_arguments() {
    let record = stored(json!({
        "card": { "number": 4_242_424_242_424_242_u64, "cvv": 123 },
        "argv": ["pay", "5555", "5555", "5555", "4444", "now"],
        "order_id": "4000056655665556",
    }));
    let input = record.call.input.to_string();
    assert!(["4242", "123", "5555", "4444"].iter().all(|it| !input.contains(it)), "{input}");
    assert!(input.contains("4000056655665556") && input.contains("now"), "{input}");
}

#[test]
fn the_words_inside_one_argument_are_no_operands() {
    let argv = json!({ "argv": ["git", "config", "credential.helper", "vendor auth git-helper"] });
    assert_eq!(stored(argv.clone()).call.input, argv);
}

#[test]
fn hardly_any_random_key_is_missed() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut key = || (0..32).map(|_| random.alphanumeric()).collect::<String>();
    let missed = (0..2000).map(|_| key()).filter(|key| !super::holds_secret(key, None));
    assert!(missed.count() <= 4);
}

#[test]
fn personal_data_is_replaced_only_if_the_policy_asks() {
    let marked = "«ada.l+x@mail.example.com», ?to=«bo%40example.org» git@example.com:a zod@4.0.0-beta.rc icon@2x.png \
        «GB82 WEST 1234 5698 7654 32» and «DE89370400440532013000» DE89370400440532013001 \
        «123-45-6789» 000-45-6789 «QQ 12 34 56 C» «046 454 286» «811218-9876» «12345678Z» 12345678A \
        «X1234567L» «255081416802538» «RSSMRA85T10A562S» «529.982.247-25» 529.982.247-26 \
        «11010519491231002X» 2026-01-31 1700000000000";
    let command = marked.replace(['«', '»'], "");
    assert_eq!(stored_command(&command), command);

    let text = "receipts.redact_personal = ['email', 'iban', 'national-id']";
    let policy = Policy::load(&[Source::new(Layer::User, "inline", text)]).unwrap();
    let mut record = record_of(json!({ "command": command }));
    let call = record.call.clone();
    redact(&mut record, &policy.forms(&call), Some(&policy));
    let placeholder = regex_lite::Regex::new(r"REDACTED_(EMAIL|IBAN|NATIONAL_ID)_\d+").unwrap();
    let expected = regex_lite::Regex::new("«[^»]*»").unwrap().replace_all(marked, "■");
    assert_eq!(placeholder.replace_all(&record.call.target(), "■"), expected);
}

#[test]
fn the_policys_own_patterns_apply() {
    let mut record = record_of(json!({ "command": "open ACME-1234 ACM-5 ada@example.com" }));
    let text = r"receipts.redact = ['\bACME?-\d+', '\w+@example\.com']";
    let policy = Policy::load(&[Source::new(Layer::User, "inline", text)]).unwrap();
    let call = record.call.clone();
    redact(&mut record, &policy.forms(&call), Some(&policy));
    assert_eq!(
        record.call.target(),
        "open REDACTED_PATTERN_1 REDACTED_PATTERN_2 REDACTED_PATTERN_3"
    );
}

#[test]
fn file_contents_are_kept_only_if_a_rule_read_them() {
    let mut record = record_of(json!({ "file_path": "a", "old_string": "x", "new_string": "y" }));
    record.decision.input_read.push("new_string".into());
    assert!(redact_by_default(&mut record));
    assert_eq!(record.call.input, json!({ "file_path": "a", "new_string": "y" }));
    assert_eq!(record.call.withheld, ["old_string"]);

    let pushed = stored(json!({ "files": [{ "path": "a", "content": "x" }] }));
    assert_eq!(pushed.call.input, json!({ "files": [{ "path": "a" }] }));
    assert_eq!(pushed.call.withheld, ["files"]);

    let patch = "*** Begin Patch\n*** Update File: a\n@@\n-old\n+new\n*** End Patch";
    assert_eq!(stored_command(patch), "*** Begin Patch\n*** Update File: a\n*** End Patch");
}

#[test]
fn an_ordinary_call_is_left_alone() {
    let mut record = record_of(json!({ "command": "cargo test", "timeout": 5 }));
    let before = record.clone();
    assert!(!redact_by_default(&mut record));
    assert_eq!(record, before);
}

#[test]
fn no_input_makes_a_body_larger_than_the_cap() {
    let many: serde_json::Map<_, _> = (0..50_000).map(|n| (n.to_string(), json!(n))).collect();
    for input in [
        json!({ "command": "é ".repeat(200_000), "timeout": 1 }),
        json!({ "command": "\u{1}".repeat(100_000) }),
        json!({ "command": "pw=a ".repeat(30_000) }),
        json!({ "list": vec![1; 200_000] }),
        json!("x".repeat(300_000)),
        many.into(),
    ] {
        let record = stored(input);
        assert!(serde_json::to_vec(&record).unwrap().len() <= 256 << 10);
        assert!(!record.call.withheld.is_empty());
    }
}

#[test]
fn no_mixture_of_fragments_panics() {
    let fragments: Vec<&str> = (WITH_SECRETS.iter().chain(WITHOUT_SECRETS))
        .flat_map(|line| line.split_inclusive([' ', '=', ':', '"', '\'', '\\', '-', '@', '«']))
        .collect();
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..5000 {
        let mut command = String::new();
        for _ in 0..random.usize(1..5) {
            let start = random.usize(..fragments.len());
            command.extend(fragments[start..].iter().take(random.usize(1..8)).copied());
        }
        let words: Vec<&str> = command.split(' ').collect();
        let record = stored(json!({ "command": command, "argv": words }));
        assert_eq!(record.call.input["argv"].as_array().unwrap().len(), words.len());
    }
}
