//! The table of functions that are understood.

use tallygate_core::effects::How;
use tallygate_core::text::among;

use super::Language;

/// What scripts call JavaScript's modules for files and for processes.
const FILE_MODULES: &str = "fs fsp promises node:fs fs/promises node:fs/promises Deno fse fs-extra";
const PROCESS_MODULES: &str = "cp child_process node:child_process";

#[derive(Clone, Copy)]
pub(super) enum Call {
    Delete {
        recursive: bool,
    },
    Open,
    Read,
    Write(How),
    Copy,
    Move,
    Enter,
    /// Its argument is a line for a shell.
    Shell,
    /// Its arguments are a program's words, unless it is told to use a shell.
    Spawn,
}

/// The methods of a Python path, which act on the path itself.
pub(super) fn is_path_method(name: &str) -> bool {
    matches!(name, "unlink" | "read_text" | "read_bytes" | "write_text" | "write_bytes" | "open")
}

/// What a function does. `owner` is the name or module before its dot, and is empty if it has no dot.
pub(super) fn call_of(language: Language, owner: &str, name: &str) -> Option<Call> {
    let is_of = |modules| owner.is_empty() || among(modules, owner);
    if language == Language::JavaScript {
        return Some(match name {
            "rmSync" | "rmdirSync" | "removeSync" | "rimrafSync" | "emptyDirSync" => {
                Call::Delete { recursive: true }
            }
            "rm" if is_of(FILE_MODULES) => Call::Delete { recursive: true },
            "rmdir" | "remove" if among(FILE_MODULES, owner) => Call::Delete { recursive: true },
            "unlinkSync" | "unlink" => Call::Delete { recursive: false },
            "readFileSync" | "readFile" | "createReadStream" | "readTextFile"
            | "readTextFileSync" => Call::Read,
            "file" if owner == "Bun" => Call::Read,
            "openSync" => Call::Open,
            "writeFileSync" | "writeFile" | "createWriteStream" | "writeTextFile" => {
                Call::Write(How::Plain)
            }
            "appendFileSync" | "appendFile" => Call::Write(How::Append),
            "mkdirSync" => Call::Write(How::Create),
            "copyFileSync" | "copyFile" | "cpSync" => Call::Copy,
            "renameSync" => Call::Move,
            "chdir" => Call::Enter,
            "execSync" => Call::Shell,
            "exec" if is_of(PROCESS_MODULES) => Call::Shell,
            "spawnSync" | "execFileSync" | "execFile" | "spawn" => Call::Spawn,
            _ => return None,
        });
    }
    Some(match (owner, name) {
        (_, "rmtree" | "rm_rf" | "rm_r" | "remove_tree") => Call::Delete { recursive: true },
        ("os" | "", "remove" | "unlink") | ("File", "delete") => Call::Delete { recursive: false },
        ("" | "io" | "codecs" | "builtins" | "File", "open") => Call::Open,
        ("File" | "IO", "read" | "readlines") | (_, "dotenv_values") => Call::Read,
        (_, "to_csv" | "to_parquet" | "to_excel" | "to_pickle") => Call::Write(How::Plain),
        ("os", "makedirs" | "mkdir") => Call::Write(How::Create),
        ("shutil", "copy" | "copy2") | (_, "copyfile" | "copytree") => Call::Copy,
        ("shutil", "move") | ("os", "rename" | "replace") => Call::Move,
        ("os", "chdir") => Call::Enter,
        ("os" | "", "system" | "popen") | (_, "getoutput" | "getstatusoutput") => Call::Shell,
        ("subprocess" | "sp" | "", "run" | "call")
        | (_, "Popen" | "check_call" | "check_output" | "execv" | "execvp") => Call::Spawn,
        _ => return None,
    })
}

/// Whether any name before a bracket is in the table. Most code has none, and need not be read.
pub(super) fn may_call(code: &str, language: Language) -> bool {
    let is_listed = |name: &str| {
        let mut owners = ["", "fs", "os", "shutil", "File", "Bun"].into_iter();
        is_path_method(name) || owners.any(|owner| call_of(language, owner, name).is_some())
    };
    let name_before =
        |at: usize| code[..at].trim_end().rsplit(|c: char| !c.is_alphanumeric() && c != '_').next();
    // `from shutil import rmtree as gone`
    let renames = ["from ", "import ", " as "].iter().all(|word| code.contains(word));
    renames || memchr::memchr_iter(b'(', code.as_bytes()).filter_map(name_before).any(is_listed)
}
