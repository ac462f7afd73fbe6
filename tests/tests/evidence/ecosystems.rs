//! What is particular to single package managers, languages and vendors.

use super::*;

#[test]
fn each_further_manager_has_a_remedy_that_counts_only_if_it_finds_the_package() {
    let table = "| Package ID | Version |\n| ---------- | ------- |\n| Serilog    | 4.0.0   |";
    for (file, change, remedy, found, absent) in [
        (
            "Gemfile",
            "bundle add pg",
            "gem specification --remote pg version",
            "version: 1.5.9",
            "ERROR:  No gem matching 'pg (>= 0)' found",
        ),
        (
            "composer.json",
            "composer require psr/log:^3",
            "composer show --all psr/log",
            "name : psr/log",
            "",
        ),
        (
            "App.csproj",
            "dotnet add package Serilog",
            "dotnet package search Serilog --exact-match",
            table,
            "Source: feed\nNo results found.",
        ),
        (
            "environment.yml",
            "conda install -c bioconda bwa",
            "conda search bwa -c bioconda",
            "Loading channels: done\nbwa  0.7.18  h1  bioconda",
            "No match found for: bwa. Search: *bwa*\nbwa-mem2  2.2.1  h1  bioconda",
        ),
        (
            "environment.yml",
            "micromamba install jq",
            "micromamba search jq",
            " Name     jq\n Version  1.8.1",
            "No entries matching \"jq\" found",
        ),
        (
            "pdm.lock",
            "pdm add rich",
            "pdm show rich",
            "Name: rich\nLatest version: 14.0.0",
            "WARNING: No match found for the package 'rich'",
        ),
        (
            "Pipfile",
            "pipenv install rich",
            "pipenv run pip index versions rich",
            "rich (14.0.0)",
            "ERROR: No matching distribution found for rich",
        ),
        (
            "deno.json",
            "deno add npm:chalk",
            "deno info npm:chalk",
            "npm:/chalk@5.4.1",
            "error: npm package 'chalk' does not exist.",
        ),
        (
            "deno.json",
            "deno add jsr:@oak/oak",
            "deno info jsr:@oak/oak",
            "type: TypeScript",
            "error: module could not be found",
        ),
        ("package.json", "npx jsr add @oak/oak", "npx jsr info @oak/oak", "@oak/oak@17.1.4", ""),
        (
            "yarn.lock",
            "npx expo install expo-camera",
            "yarn info expo-camera version",
            "16.0.0",
            "",
        ),
        ("package-lock.json", "ng add @ngrx/store", "npm view @ngrx/store version", "19.0.0", ""),
    ] {
        let sandbox = project(&[(file, "")]);
        sandbox.bash(remedy).host("runs");
        sandbox.hook(&printed(&sandbox, remedy, absent)).exits(0);
        sandbox.bash(change).host("stops").says(&format!("`{remedy}`"));
        sandbox.hook(&printed(&sandbox, remedy, found)).exits(0);
        sandbox.bash(change).host("runs");
        sandbox.replays_identically();
    }
}

#[test]
fn a_packages_page_on_its_public_registry_vouches_for_it_alone() {
    let sandbox = project(&[]);
    for (page, expected) in [
        ("www.npmjs.com/package/@scope/a/v/1.0.0?activeTab=readme", "npm:@scope/a"),
        ("pypi.org/project/Rich/13.0.0/#files", "python:rich"),
        ("pypi.org/pypi/rich/json", "python:rich"),
        ("crates.io/crates/serde_json/versions", "cargo:serde-json"),
        ("docs.rs/crate/rand/latest", "cargo:rand"),
        ("pkg.go.dev/github.com/a/b@v1.2.0/sub", "go:github.com/a/b go:github.com/a/b/sub"),
        ("pkg.go.dev/gorm.example/driver/pg", "go:gorm.example/driver/pg"),
        ("rubygems.org/gems/pg/versions/1.5.9", "gem:pg"),
        ("packagist.org/packages/psr/log", "composer:psr/log"),
        ("www.nuget.org/packages/Newtonsoft.Json/13.0.3", "nuget:newtonsoft.json"),
        ("anaconda.org/conda-forge/numpy", "conda:numpy"),
        ("anaconda.org/channels/bioconda/packages/bwa/overview", "conda:bwa"),
        ("jsr.io/@std/path@1.0.0/doc", "jsr:@std/path"),
        ("formulae.brew.sh/formula/jq", "brew:jq"),
        ("www.npmjs.com/search?q=zod", ""),
        ("www.npmjs.com/products", ""),
        ("pypi.org/help", ""),
        ("pypi.org.example/project/rich", ""),
        ("crates.io/keywords/json", ""),
        ("pkg.go.dev/net/http", ""),
        ("packagist.org/packages/psr", ""),
        ("anaconda.org/conda-forge", ""),
        ("jsr.io/docs/using-packages", ""),
    ] {
        let fetch = |code| fetched(&sandbox, &format!("https://{page}"), code);
        assert_eq!(evidence_in(&sandbox, &fetch(200)), expected, "{page}");
        assert_eq!(evidence_in(&sandbox, &fetch(404)), "", "{page}");
    }
}

#[test]
fn go_and_rust_imports_and_further_manifests_pass_after_their_remedies() {
    let sandbox = project(&[("go.mod", "module example.com/app"), ("Cargo.toml", "[package]")]);
    for (file, text, remedy) in [
        ("main.go", "import \"github.com/a/b/v2/sub\"", "go list -m -versions github.com/a/b/v2"),
        ("src/main.rs", "use serde_json::Value;", "cargo info serde_json"),
        ("Gemfile", "gem 'pg'", "gem specification --remote pg version"),
    ] {
        let call = write(&sandbox, file, text);
        sandbox.hook(&call).host("stops").says(&format!("`{remedy}`"));
        sandbox.hook(&printed(&sandbox, remedy, "1.2.3")).exits(0);
        sandbox.hook(&call).host("runs");
    }
    sandbox.replays_identically();
}

#[test]
fn a_sensitive_files_remedy_is_its_own_vendors_docs() {
    for (file, docs) in [
        ("infra/main.tf", "https://developer.hashicorp.com/terraform"),
        ("k8s/web.yaml", "https://kubernetes.io/docs"),
        (".gitlab-ci.yml", "https://docs.gitlab.com"),
        ("db/migrate/1_users.rb", "https://guides.rubyonrails.org"),
        ("drizzle/0000_init.sql", "https://orm.drizzle.team"),
    ] {
        let sandbox = project(&[]);
        sandbox.hook(&write(&sandbox, &format!("tests/fixtures/{file}"), "")).host("runs");
        sandbox.hook(&write(&sandbox, file, "")).host("stops").says(docs);
        sandbox.hook(&fetched(&sandbox, docs, 200));
        sandbox.hook(&write(&sandbox, file, "")).host("runs");
    }
}

#[test]
fn a_policys_own_paths_have_only_its_own_exemptions() {
    let exempt = "[evidence]\nexempt = ['*.txt']\n";
    let sandbox = Sandbox::with_policy(&format!("{POLICY}{exempt}{EXTENDED}"));
    sandbox.hook(&write(&sandbox, "ledger/tests/post.go", "")).host("stops");
    sandbox.hook(&write(&sandbox, "ledger/notes.txt", "")).host("runs");
}

#[test]
fn deno_updates_the_package_for_which_a_name_stands() {
    let sandbox = project(&[("deno.json", r#"{"imports": {"oak": "jsr:@oak/oak@17"}}"#)]);
    sandbox.bash("deno update oak").host("stops").says("`deno info jsr:@oak/oak`");
    sandbox.bash("deno info jsr:@oak/oak && deno update oak").host("runs");
}
