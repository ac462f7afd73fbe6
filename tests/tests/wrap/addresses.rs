//! A remote server's address, which moves into the entry's `env` and back.

use serde_json::{Value, json};

use crate::formats::wrapped;
use crate::{Settings, TOKEN, URL};

#[test]
fn no_part_of_an_address_becomes_an_argument() {
    for url in [
        "${env:ZAPIER_MCP_URL}".to_owned(),
        format!("{URL}?pat=${{env:GH_PAT}}"),
        format!("{URL}?k={TOKEN}"),
        format!("{URL}?apiKey={TOKEN}"),
        format!("{URL}/sk-{TOKEN}"),
        format!("https://me:{TOKEN}@a.example"),
    ] {
        let entry = wrapped(&json!({ "url": url }));
        let args = json!(["mcp", "--name", "a", "--pin-as", "a@", "--url-from", "MCP_URL"]);
        assert_eq!((&entry["args"], &entry["env"]), (&args, &json!({ "MCP_URL": url })));
    }
}

#[test]
fn an_entrys_own_variables_stay_as_they_are() {
    let env = |env: Value| wrapped(&json!({ "url": URL, "env": env }))["env"].take();
    assert_eq!(env(json!({})), json!({ "MCP_URL": URL }));
    assert_eq!(env(json!({ "MCP_URL": "own" })), json!({ "MCP_URL": "own", "MCP_URL_": URL }));
}

#[test]
fn every_way_to_write_a_table_in_toml_takes_the_address_and_gives_it_back() {
    for text in [
        "[mcp_servers.a]\nurl = 'URL'",
        "mcp_servers.a.url = 'URL'\n",
        "[mcp_servers]\na = { url = 'URL' }\n",
        "[mcp_servers]\na = { url = 'URL', http_headers = { A = '1' } }\n",
        "[mcp_servers.a]\nurl = 'URL'\nhttp_headers = {}\n",
        "[mcp_servers.a]\nurl = 'URL'\nhttp_headers.A = '1'\n",
        "mcp_servers.a.http_headers.A = '1'\nmcp_servers.a.url = 'URL'\n",
        "[mcp_servers.a]\r\nurl = 'URL'\r\n[mcp_servers.a.http_headers] # None.\r\n",
    ] {
        let settings = Settings::new("config.toml", &text.replace("URL", URL));
        settings.run("wrap", &[]).exits(0);
        let value: Value = toml::from_str(&settings.text()).unwrap();
        assert_eq!(value["mcp_servers"]["a"]["env"]["MCP_URL"], URL, "{text}");
        settings.run("unwrap", &[]).exits(0);
        assert_eq!(settings.text(), settings.first_text);
    }
}

#[test]
fn an_address_that_was_written_by_hand_is_taken_out_too() {
    let proxy = |rest: &str| format!("[mcp_servers.a]\ncommand = 'tallygate-serve'\n{rest}\n");
    let from = "args = ['mcp', '--url-from', 'A']";
    for rest in [
        format!("args = ['mcp', '--url', '{URL}']"),
        format!("{from}\nenv.A = '{URL}'"),
        format!("{from}\n[mcp_servers.a.env]\nA = '{URL}'"),
    ] {
        let settings = Settings::new("config.toml", &proxy(&rest));
        settings.run("unwrap", &[]).exits(0);
        assert_eq!(settings.text(), format!("[mcp_servers.a]\nurl = '{URL}'\n"));
    }
    let settings = Settings::new("config.toml", &proxy(from));
    settings.run("unwrap", &[]).exits(1).says("a variable that it does not set");
    assert_eq!(settings.text(), settings.first_text);

    let (args, env) = (["mcp", "--url-from=A"], json!({ "A": URL }));
    let entry = json!({ "args": args, "env": env, "command": "tallygate-serve" });
    let settings = Settings::listing(&json!({ "a": entry }));
    settings.run("unwrap", &[]).exits(0);
    assert_eq!(settings.json()["mcpServers"]["a"], json!({ "url": URL }));
}
