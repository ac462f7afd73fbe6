//! A call written on one line: the tool, then its main argument or its whole input as JSON.

use serde_json::{Value, json};

/// The lines of a script that say something, with their numbers.
pub(crate) fn lines_of(script: &str) -> impl Iterator<Item = (usize, &str)> {
    let numbered = script.lines().map(str::trim).enumerate().map(|(index, line)| (index + 1, line));
    numbered.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}

pub(crate) fn first_word(line: &str) -> (&str, &str) {
    line.split_once(' ').map_or((line, ""), |(word, rest)| (word, rest.trim_start()))
}

/// The input that a host would send for a call made in `project`. `⏎` is a line break.
pub(crate) fn input_of(tool: &str, argument: &str, project: &str) -> Option<Value> {
    if argument.starts_with('{') {
        return serde_json::from_str(argument).ok();
    }
    let path = || format!("{project}/{argument}");
    let (before, after) = ("    return result\n", "    check(result)\n    return result\n");
    Some(match tool {
        "Bash" | "run_shell_command" => json!({ "command": argument.replace('⏎', "\n") }),
        "Read" | "read_file" => json!({ "file_path": path() }),
        "Write" | "write_file" => json!({ "file_path": path(), "content": after }),
        "Edit" | "replace" => {
            json!({ "file_path": path(), "old_string": before, "new_string": after })
        }
        "apply_patch" => {
            let change = format!("*** Update File: {argument}\n@@\n+    check(result)\n");
            json!({ "command": format!("*** Begin Patch\n{change}*** End Patch\n") })
        }
        "Grep" | "Glob" | "grep_search" | "glob" => json!({ "pattern": argument }),
        "WebFetch" => json!({ "url": argument, "prompt": "What does this page say?" }),
        "WebSearch" | "google_web_search" => json!({ "query": argument }),
        "Agent" => json!({ "subagent_type": "Explore", "prompt": argument }),
        "TaskCreate" => json!({ "subject": argument }),
        "TaskUpdate" => json!({ "taskId": argument, "status": "completed" }),
        _ => return None,
    })
}

/// An id in the form that hosts give their sessions.
pub(crate) fn session_id(rng: &mut fastrand::Rng) -> String {
    let hex = format!("{:032x}", rng.u128(..));
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}
