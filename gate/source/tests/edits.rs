//! Edits as the hosts send them, against projects on disk.

#![allow(clippy::unwrap_used)]

use std::fs;
use std::sync::LazyLock;

use serde_json::{Value, json};
use tallygate_core::evidence::{Ecosystem, Imported, NewDependencies, NewImports, Package, Supply};
use tallygate_core::{Call, NoAnswer, Question, Time};
use tallygate_policy::Policy;
use tallygate_source::SourceFacts;
use tempfile::TempDir;

static BUILT_IN: LazyLock<Policy> = LazyLock::new(|| Policy::load(&[]).unwrap());

struct Project(TempDir);

impl Project {
    fn with(files: &[(&str, &str)]) -> Self {
        let project = Self(TempDir::new().unwrap());
        for (name, text) in [(".git/HEAD", "")].iter().chain(files) {
            let path = project.0.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        project
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    fn ask<Q: Question>(&self, subject: &str, input: Value) -> Result<Q::Answer, NoAnswer> {
        let call = Call::new("Edit", input, "session", self.path(""), Time::default());
        Q::ask(&mut SourceFacts::of(&BUILT_IN.forms(&call)[0]), subject)
    }

    fn adds(&self, file: &str, input: Value) -> String {
        names(self.ask::<NewDependencies>(&self.path(file), input).unwrap().unwrap())
    }

    fn lacks(&self, file: &str, code: &str) -> String {
        names(self.ask::<NewImports>(&self.path(file), json!({ "content": code })).unwrap())
    }
}

fn names(packages: Vec<Package>) -> String {
    packages.into_iter().map(|package| package.name).collect::<Vec<_>>().join(" ")
}

/// What rewriting a manifest adds. It is the same however the old file was saved.
fn added(file: &str, before: &str, after: &str) -> String {
    let saved_on_windows = format!("\u{feff}{}\r\n\r\n", before.replace('\n', "\r\n"));
    let [plain, windows] = [before, &saved_on_windows]
        .map(|before| Project::with(&[(file, before)]).adds(file, json!({ "content": after })));
    assert_eq!(plain, windows);
    plain
}

#[test]
fn package_json_gains_new_and_repinned_registry_packages() {
    let before = r#"{"version": "1.0.0", "dependencies": {"kept": "^1", "gone": "1", "pinned": "~1.2.3", "moved": "2"}}"#;
    let after = r#"{"version": "2.0.0", "scripts": {"new": "1"}, "devDependencies": {"moved": "2", "tilde": "~4.0.0"},
        "dependencies": {"kept": "^1", "pinned": "~1.3.0", "alias": "npm:real@1", "ui": "workspace:*", "lib": "file:../lib"}}"#;
    assert_eq!(added("package.json", before, after), "pinned real tilde");
}

#[test]
fn breaking_a_manifest_hides_nothing() {
    let before = r#"{"engines": {"vscode": "^1.80"}, "dependencies": {"kept": "1"}}"#;
    assert_eq!(
        added("package.json", before, &before.replace(r#""1"}"#, r#""1", "new": "^2",}"#)),
        "new"
    );
    assert_eq!(
        added("Cargo.toml", "[dependencies]\n", "[package\n[dependencies]\nnew = \"1\"\n"),
        "new"
    );
}

#[test]
fn pyproject_is_read_in_every_tools_dialect() {
    let before = "[project]\nname = \"app\"\ndependencies = [\"Kept_One >= 1\", \"pinned==1\"]\n";
    let after = r#"
        [project]
        name = "app"
        dependencies = ["kept-one>=1", "pinned==2", "sibling", "direct @ https://example.com/a.whl"]
        optional-dependencies = { all = ["app[fast]", "extra"] }
        [dependency-groups]
        dev = ["grouped", { include-group = "lint" }]
        [tool.uv.sources]
        sibling = { workspace = true }
        [tool.poetry.group.docs.dependencies]
        python = "^3.12"
        poetic = { version = "^1" }
        near = { path = "../near" }
    "#;
    assert_eq!(added("pyproject.toml", before, after), "extra grouped pinned poetic");
}

#[test]
fn requirements_skip_options_comments_and_hashes() {
    let after = "-r base.txt\n# old\nkept==1 \\\n  --hash=sha256:00\nnew[fast]>=2 ; os_name == 'nt'  # why\n-e .\n./wheel\n";
    assert_eq!(added("requirements/dev.txt", "kept==1\nold\n", after), "new");
}

#[test]
fn cargo_features_paths_and_inherited_entries_are_free() {
    let after = r#"
        [dependencies]
        kept = { version = "1", features = ["derive"] }
        near = { path = "../near", version = "1" }
        inherited.workspace = true
        alias = { package = "real", version = "1" }
        [target.'cfg(unix)'.dev-dependencies.libc]
        version = "0.2"
        [workspace.dependencies]
        shared = "2"
    "#;
    assert_eq!(added("Cargo.toml", "[dependencies]\nkept = \"1\"\n", after), "libc real shared");
}

#[test]
fn go_mod_gains_requirements_and_replacements() {
    let before = "module example.com/app\n\ngo 1.22\n\nrequire example.com/kept v1.0.0\n";
    let after = "module example.com/app\ngo 1.23\nrequire (\n\texample.com/kept v1.0.0 // indirect\n\
        \texample.com/new/v2 v2.1.0\n\texample.com/near v0.0.0\n)\nexclude example.com/bad v1.0.0\n\
        replace example.com/near => ../near\nreplace example.com/kept => example.com/fork v1.0.1\n";
    assert_eq!(added("go.mod", before, after), "example.com/fork example.com/new/v2");
}

#[test]
fn every_hosts_edit_gives_the_same_answer() {
    let project =
        Project::with(&[("Cargo.toml", "[dependencies]\r\na = \"1\"\r\n\r\n[features]\r\n")]);
    let (old, new) = ("a = \"1\"\n", "a = \"1\"\nb = \"2\"\n");
    let patch = "*** Begin Patch\n*** Add File: other.txt\n+c = \"3\"\n*** Update File: ./Cargo.toml\n\
        @@ [dependencies]\n a = \"1\"\n+b = \"2\"\n*** End Patch\n";
    for input in [
        json!({ "old_string": old, "new_string": new }),
        json!({ "old_string": "  a = \"1\"", "new_string": new }),
        json!({ "old_str": old, "new_str": new }),
        json!({ "edits": [{ "old_string": old, "new_string": "X" }, { "old_string": "X", "new_string": new }] }),
        json!({ "file_text": format!("[dependencies]\n{new}") }),
        json!({ "command": patch }),
    ] {
        assert_eq!(project.adds("Cargo.toml", input.clone()), "b", "{input}");
    }
}

#[test]
fn a_file_that_cannot_be_read_is_a_failure_with_its_cause() {
    let project = Project::with(&[("package.json/inside", "")]);
    let answer =
        project.ask::<NewDependencies>(&project.path("package.json"), json!({ "content": "{}" }));
    assert!(
        matches!(answer, Err(NoAnswer::Failed(cause)) if cause.ends_with("not a regular file"))
    );
}

fn monorepo() -> Project {
    Project::with(&[
        ("package.json", r#"{"devDependencies": {"hoisted": "1", "@types/typed": "1"}}"#),
        ("pnpm-lock.yaml", ""),
        ("node_modules/@scope/installed/index.js", ""),
        (
            "config/base.json",
            r#"{"compilerOptions": {"paths": {"@shared/*": ["x/*"], /* why */ "*": ["types/*"],}}}"#,
        ),
        (
            "packages/ui/package.json",
            r#"{"name": "@team/ui", "dependencies": {"only-in-ui": "1"}}"#,
        ),
        ("apps/web/package.json", r#"{"dependencies": {"own": "1"}}"#),
        (
            "apps/web/tsconfig.json",
            r#"{"extends": "../../config/base", "compilerOptions": {"baseUrl": "src"}}"#,
        ),
        (
            "apps/web/vite.config.ts",
            "export default { resolve: { alias: { assets: at('./assets') } } }",
        ),
        ("apps/web/src/lib/old.ts", "import 'already/there'"),
    ])
}

#[test]
fn a_javascript_import_is_new_only_if_nothing_accounts_for_it() {
    let known = "node:fs fs/promises bun:test ./a @/b ~/c #d $app/e virtual:f own/sub hoisted typed \
        @scope/installed @shared/x lib/old assets/logo.svg @team/ui already/there";
    let code =
        |list: &str| list.split(' ').map(|name| format!("import '{name}';")).collect::<String>();
    assert_eq!(monorepo().lacks("apps/web/src/lib/old.ts", &code(known)), "");
    let lacking = code("only-in-ui @scope/other/deep npm:zod@3 http-errors");
    assert_eq!(
        monorepo().lacks("apps/web/src/new.tsx", &lacking),
        "@scope/other http-errors only-in-ui zod"
    );
    assert_eq!(Project::with(&[]).lacks("loose.js", &lacking), "");
}

#[test]
fn a_python_import_is_new_only_if_nothing_accounts_for_it() {
    let project = Project::with(&[
        ("requirements-dev.txt", "PyYAML\npython-levenshtein\ngoogle-cloud-storage\n"),
        (".venv/lib/python3.12/site-packages/installed/__init__.py", ""),
        (".venv/lib/python3.12/site-packages/google/auth/__init__.py", ""),
        ("docker/Dockerfile", ""),
        ("libs/core/pyproject.toml", ""),
        ("libs/core/src/team_core/__init__.py", ""),
        ("services/api/pyproject.toml", "[project]\ndependencies = [\"Flask-Cors\"]\n"),
        ("services/api/app/sibling.py", ""),
    ]);
    let known = "import os.path, yaml, Levenshtein, installed, team_core, flask_cors, sibling, app\n\
        from google.cloud import storage\nimport google.auth";
    assert_eq!(project.lacks("services/api/app/main.py", known), "");
    let lacking = "import docker, bs4\nfrom google.cloud import bigquery";
    assert_eq!(
        project.lacks("services/api/app/main.py", lacking),
        "beautifulsoup4 docker google-cloud-bigquery"
    );
    let cell =
        project.ask::<NewImports>(&project.path("a.ipynb"), json!({ "new_source": "import cv2" }));
    assert_eq!(names(cell.unwrap()), "opencv-python");
}

#[test]
fn a_patch_may_add_a_module_and_import_it_or_move_a_file() {
    let project = Project::with(&[("old.py", "import already\n")]);
    let patch = "*** Begin Patch\n*** Add File: helper.py\n+x = 1\n*** Update File: old.py\n*** Move to: new.py\n\
        @@\n import already\n+import helper, fresh\n*** End Patch";
    let lacking = project.ask::<NewImports>(&project.path("new.py"), json!({ "command": patch }));
    assert_eq!(names(lacking.unwrap()), "fresh");
}

#[test]
fn what_a_file_imports_includes_the_declared_and_the_removed() {
    let project = monorepo();
    let input = json!({ "content": "import 'own'; import './near'; import '@team/ui'" });
    let imported = project.ask::<Imported>(&project.path("apps/web/src/lib/old.ts"), input);
    assert_eq!(names(imported.unwrap()), "already own");
}

#[test]
fn a_member_of_a_workspace_is_supplied_by_its_roots_manager() {
    let project = monorepo();
    let supply = |name| {
        let subject =
            Supply::subject(&Package::new(Ecosystem::Npm, name), &project.path("apps/web"));
        project.ask::<Supply>(&subject, Value::Null).unwrap()
    };
    assert_eq!(supply("zod"), Supply { manager: "pnpm".into(), ..Supply::default() });
    assert!(supply("@team/ui").local);
}

#[test]
fn a_gemfile_or_gemspec_gains_the_gems_of_a_registry() {
    let before = "source 'https://gems.example'\ngem 'kept', '~> 1'\ngem 'pinned', '1'\n";
    let after = r#"
        source "https://gems.example"
        gem "kept", "~> 1", require: false # gem "commented"
        gem("pinned", "2")
        gem "near",
          path: "../near"
        gem 'forked', :github => 'team/forked'
        path "engines" do
          if ENV["SHOP"]
            gem "engine"
          end
          gem "other_engine"
        end
        group :test do gem "grouped" end
        gem "plain" if RUBY_VERSION > "3"
    "#;
    assert_eq!(added("Gemfile", before, after), "grouped pinned plain");
    let spec = "Gem::Specification.new do |spec|\n  spec.name = 'own'\n  spec.add_dependency 'rack', '>= 3'\nend";
    assert_eq!(added("own.gemspec", "", spec), "rack");
}

#[test]
fn composer_json_gains_packages_and_not_the_platform() {
    let before = r#"{"require": {"a/kept": "^1", "a/pinned": "^1"}}"#;
    let after = r#"{"name": "own/app", "extra": {"require": {"a/no": "1"}}, "suggest": {"a/hint": "why"},
        "require": {"php": "^8.3", "ext-intl": "*", "a/kept": "^1", "a/pinned": "^2",}, "require-dev": {"a/new": "*""#;
    assert_eq!(added("composer.json", before, after), "a/new a/pinned");
}

#[test]
fn dotnet_projects_gain_package_references() {
    let before = "<Project>\n<PackageReference Include=\"Kept\" Version=\"1\" />\n\
        <PackageReference Include=\"Pinned\"><Version>1</Version></PackageReference>\n</Project>";
    let after = r#"<Project Sdk="Microsoft.NET.Sdk"><ItemGroup>
        <PackageReference Version='1' Include='kept' PrivateAssets="all"/>
        <Version>9</Version>
        <PackageReference Include="Pinned"><Version>2</Version></PackageReference>
        <!-- <PackageReference Include="Commented" /> -->
        <PackageReference Condition="'$(A)' == 'b'"
            Include="New.One" />
        <PackageReference Include="$(Computed)" /><PackageReference Remove="Gone" />
        <ProjectReference Include="Core.csproj" />"#;
    assert_eq!(added("src/App.csproj", before, after), "New.One Pinned");
    let central = r#"<PackageVersion Include="Serilog" Version="4" />"#;
    assert_eq!(added("Directory.Packages.props", "", central), "Serilog");
    let tools = r#"{"version": 1, "tools": {"dotnet-ef": {"version": "8", "commands": ["ef"]}}}"#;
    assert_eq!(added(".config/dotnet-tools.json", &tools.replace('8', "7"), tools), "dotnet-ef");
}

#[test]
fn conda_environments_gain_packages_of_conda_and_of_pip() {
    let before = "name: work\ndependencies:\n- kept=1\n- pinned=1\n";
    let after = "name: work\nchannels:\n  - bioconda\n  - nodefaults\ndependencies:\n  - python=3.12\n  - 'kept=1' # why\n\
        \n# - commented\n  - pip\n  - pip:\n    - rich>=13\n    - -e .\n  - forge::pinned=2\n  - new\nvariables:\n  - no\n";
    assert_eq!(added("environment.yml", before, after), "rich new pinned");
    assert_eq!(added("environment-dev.yaml", "", "dependencies: [a, \"b>1,<2\"]"), "a b");
    assert_eq!(added("config/environment.yml", "", "services:\n  - web\n"), "");

    let project = Project::with(&[("environment.yml", before)]);
    let new = project
        .ask::<NewDependencies>(&project.path("environment.yml"), json!({ "content": after }));
    let channels: Vec<_> = new.unwrap().unwrap().iter().map(|it| it.channels.join(" ")).collect();
    assert_eq!(channels, ["", "bioconda", "forge"]);
}

#[test]
fn pipfiles_and_denos_imports_gain_registry_packages() {
    let after = "[[source]]\nname = 'main'\n[packages]\nKept = '*'\nnew = { version = '>=1' }\nown = { path = '.' }\n\
        [docs]\nsphinx = '*'\n[requires]\npython_version = '3.12'\n[scripts]\ntest = 'pytest'\n";
    assert_eq!(added("Pipfile", "[dev-packages]\nkept = '*'\n", after), "new sphinx");
    let after = r#"{ // why
        "tasks": {"a": "npm:no"}, "imports": {"@/": "./src/", "oak": "jsr:@oak/oak@17", "c/": "npm:/chalk@5/"} }"#;
    assert_eq!(added("deno.jsonc", "{}", after), "chalk @oak/oak");
}

#[test]
fn a_deno_project_has_what_it_maps() {
    let map =
        r#"{"imports": {"oak": "jsr:@oak/oak@17", "utils/": "./utils/", "chalk": "npm:chalk@5"}}"#;
    let code = "import 'oak/router'; import 'utils/a.ts'; import 'npm:chalk@5'; import 'jsr:@oak/oak'; \
        import 'npm:new@1/sub'; import 'jsr:@std/path@1/join'; import 'node:fs'";
    assert_eq!(Project::with(&[("deno.json", map)]).lacks("main.ts", code), "new @std/path");
}

#[test]
fn go_lacks_only_what_no_module_of_the_project_holds() {
    let manifest = "\u{feff}// The module\r\nmodule example.com/app\r\n\r\nrequire (\r\n\tgithub.com/a/lib v1.0.0 // indirect\r\n)\r\n\
        replace example.com/near => ../near\r\n";
    let project = Project::with(&[
        ("app/go.mod", manifest),
        ("tools/go.mod", "module \"example.com/tools\""),
        ("app/vendor/example.com/vendored/a.go", ""),
    ]);
    let code = r#"package main
        import "C"
        import (
            "net/http"
            "example.com/app/internal/db"
            "example.com/app/v2"
            "example.com/tools/lint"
            "example.com/near/sub"
            "example.com/vendored"
            "github.com/a/lib/sub"
            "github.com/a/lib/v2/sub"
            other "github.com/a/library/sub"
        )"#;
    assert_eq!(project.lacks("app/cmd/main.go", code), "github.com/a/lib/v2 github.com/a/library");
    assert_eq!(project.lacks("app/testdata/main.go", code), "");
    assert_eq!(Project::with(&[]).lacks("main.go", code), "");
}

#[test]
fn rust_lacks_only_what_is_neither_declared_nor_its_own() {
    let manifest = "[package]\nname = 'my-app'\nedition = '2021'\n[dependencies]\nserde-json = '1'\nmd-5 = '1'\n\
        short = { package = 'long-name', version = '1' }\nshared.workspace = true\n\
        [target.'cfg(unix)'.dev-dependencies]\nnix = '1'\n";
    let project = Project::with(&[
        ("Cargo.toml", "[workspace.dependencies]\nshared = '1'\n"),
        ("app/Cargo.toml", manifest),
        ("app/src/lib.rs", "mod config;\nuse std::fmt;\n"),
        ("app/src/undeclared.rs", ""),
        ("app/examples/rand.rs", ""),
        ("core/Cargo.toml", "[package]\nname = 'app-core'\n[lib]\nname = 'kernel'\n"),
    ]);
    let known = "use serde_json::Value; use md5::Md5; use short::A; use shared::B; use nix::unistd; \
        use my_app::run; use kernel::C; use config::Config; use undeclared::D;";
    assert_eq!(project.lacks("app/src/main.rs", known), "");
    assert_eq!(project.lacks("app/src/a.rs", "use super::*; use fmt::Write;"), "");
    let new = "use serde::Serialize; use long_name::A; use rand::{self, Rng}; use fmt::Write;";
    assert_eq!(project.lacks("app/src/rand.rs", new), "fmt long_name rand serde");
    assert_eq!(Project::with(&[]).lacks("script.rs", new), "");
}
