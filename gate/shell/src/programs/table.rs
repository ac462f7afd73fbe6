//! The table of programs. It is one `match`, so it costs nothing until a name is looked up.
//!
//! `args.rs` explains the signs after the options.

use std::borrow::Cow;

use tallygate_core::effects::How;

use super::files::Action::{self, *};
use super::git::Verb;
use super::{Grammar, Started};
use crate::inline::Language;

#[derive(Clone, Copy)]
pub(super) struct Program {
    pub(super) role: Role,
    pub(super) grammar: Grammar,
}

#[derive(Clone, Copy)]
pub(super) enum Role {
    /// Not in the table.
    Unknown,
    /// Its operands are text, or files that it only lists or tests.
    Inert,
    Builtin,
    /// Its output can be told from its arguments.
    Prints,
    Downloads,
    Files(Action),
    Archives,
    /// Its first operand is a subcommand, listed under this name.
    Suite(&'static str),
    /// It starts the command that follows its options and leading operands.
    Wraps {
        /// It joins the words, and hands them to a shell.
        joins: bool,
        remote: bool,
        /// The command may be a builtin of the same shell.
        in_shell: bool,
    },
    /// It starts the command that follows one of these options.
    After(&'static str),
    /// Each of its operands is a line for a shell.
    Lines,
    Shell,
    PowerShell,
    Interprets(Language),
    Find,
    Xargs,
    Parallel,
    Sql,
    Git(Verb),
}

pub(super) const fn with(role: Role, options: &'static str) -> Program {
    Program { role, grammar: Grammar::of(options) }
}

/// A program whose options end at its first operand.
pub(super) const fn leading(role: Role, options: &'static str) -> Program {
    Program { role, grammar: Grammar::of(options).up_to_operand(0) }
}

pub(super) const fn single_dash(mut program: Program) -> Program {
    program.grammar.single_dash = true;
    program
}

pub(super) const fn files(action: Action, options: &'static str) -> Program {
    with(Role::Files(action), options)
}

/// A program's usual name, and its entry.
pub(super) fn program(name: &str) -> (Cow<'_, str>, Program) {
    if let Some(program) = entry(name) {
        return (name.into(), program);
    }
    // macOS finds `RM`, and Homebrew names GNU's tools `grm` and `gsed`.
    let lower = name.to_ascii_lowercase();
    if let Some(program) = entry(&lower).filter(|program| !matches!(program.role, Role::Builtin)) {
        return (lower.into(), program);
    }
    let is_gnu = |program: &Program| {
        matches!(program.role, Role::Files(_) | Role::Find | Role::Xargs | Role::Archives)
    };
    let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let program =
        name.strip_prefix('g').and_then(entry).filter(is_gnu).or_else(|| entry(unversioned));
    (name.into(), program.unwrap_or(with(Role::Unknown, "")))
}

/// The entry of the subcommand that `started` names, and the words that are left for it.
pub(super) fn subcommand<'a>(suite: &str, started: &'a Started) -> Option<(Program, &'a [String])> {
    let (verb, rest) = started.tail(started.args.operands.len()).split_first()?;
    if super::runners::is_started_by(suite, verb) {
        return Some((super::runners::wraps(""), started.tail(rest.len() + 1)));
    }
    Some((super::suites::entry(suite, verb), rest))
}

fn entry(name: &str) -> Option<Program> {
    shell_entry(name)
        .or_else(|| reader_entry(name))
        .or_else(|| writer_entry(name))
        .or_else(|| super::runners::entry(name))
        .or_else(|| super::suites::suite(name))
}

fn shell_entry(name: &str) -> Option<Program> {
    Some(match name {
        "cd" | "pushd" | "popd" | "eval" | "source" | "." | "export" | "local" | "declare"
        | "typeset" | "readonly" | "unset" | "let" | "set" | "shift" | "trap" | "exit"
        | "return" | "break" | "continue" | "getopts" => leading(Role::Builtin, ""),
        "read" => leading(Role::Builtin, "-a= -d= -i= -n= -N= -p= -t= -u="),
        "mapfile" | "readarray" => leading(Role::Builtin, "-d= -n= -O= -s= -u= -C= -c="),
        "echo" | "pwd" | "true" | "false" | ":" | "dirname" | "basename" | "realpath"
        | "readlink" | "seq" => leading(Role::Prints, ""),
        "printf" => leading(Role::Prints, "-v="),
        "date" => with(Role::Prints, "-d= --date= -f< --file< -r="),
        "mktemp" => with(Role::Prints, "-p= --suffix="),
        "ls" | "ll" | "eza" | "exa" | "tree" | "stat" | "file" | "du" | "df" | "test" | "["
        | "which" | "type" | "man" | "whereis" | "lsof" | "lsattr" | "getfacl" | "namei" | "tr"
        | "sleep" | "wait" | "kill" | "alias" | "ssh-add" | "ssh-keygen" | "ssh-copy-id"
        | "sftp" | "mosh" | "autossh" | "foreman" | "honcho" => with(Role::Inert, ""),
        "sh" | "bash" | "zsh" | "dash" | "ksh" | "ash" | "mksh" | "fish" | "csh" | "tcsh" => {
            leading(Role::Shell, "-o= -O= --rcfile= --init-file= --command!")
        }
        "pwsh" | "powershell" | "pwsh.exe" | "powershell.exe" => {
            single_dash(with(Role::PowerShell, ""))
        }
        "python" | "python3" | "pypy" => leading(Role::Interprets(Language::Python), "-W= -X= -V."),
        "node" | "nodejs" | "tsx" | "ts-node" => leading(
            Role::Interprets(Language::JavaScript),
            "-e! --eval! --print! -r= --require= --import= --loader= --input-type= --env-file= -c. --check.",
        ),
        "perl" => leading(Role::Interprets(Language::Other), "-e! -E! -i? -I? -M? -m? -F? -c."),
        "ruby" => leading(Role::Interprets(Language::Other), "-e! -i? -I= -r= -c."),
        "find" => leading(Role::Find, ""),
        "psql" => with(
            Role::Sql,
            "-c! --command! -f< --file< -o> -d= -h= -p= -U= -v= -F= -P= --dbname= --host= --port= --username=",
        ),
        "mysql" | "mariadb" => {
            with(Role::Sql, "-e! --execute! -u= -h= -P= -D= -S= -p? --user= --host= --database=")
        }
        "sqlite3" | "duckdb" => {
            single_dash(with(Role::Sql, "-cmd! -c! -s! -init< -separator= -nullvalue="))
        }
        "sqlcmd" => with(Role::Sql, "-Q! -q! -i< -S= -U= -P= -d="),
        "clickhouse-client" | "cqlsh" | "snowsql" | "usql" | "pgcli" | "mycli" => {
            with(Role::Sql, "-q! --query! -e! --execute! -c! --command! -h= -u= -d=")
        }
        _ => return None,
    })
}

fn reader_entry(name: &str) -> Option<Program> {
    Some(match name {
        "cat" | "tac" | "nl" | "less" | "more" | "most" | "bat" | "batcat" | "zcat" | "zless"
        | "bzcat" | "xzcat" | "strings" | "od" | "hexdump" | "hd" | "rev" | "wc" | "fold"
        | "fmt" | "pr" | "expand" | "unexpand" | "comm" | "cmp" | "sdiff" | "diff3"
        | "colordiff" | "delta" | "view" | "base32" | "basenc" | "uuencode" | "md5" | "md5sum"
        | "shasum" | "sha1sum" | "sha256sum" | "sha512sum" | "b2sum" | "b3sum" | "cksum"
        | "look" | "split" | "csplit" | "xclip" | "pygmentize" | "highlight" | "glow"
        | "json.tool" => files(Reads, ""),
        "vi" | "vim" | "nvim" | "nano" | "emacs" | "ed" | "ex" => files(Edits, "-c= --cmd= -u="),
        "head" | "tail" => files(Reads, "-n= -c= --lines= --bytes= --pid="),
        "cut" => files(Reads, "-d= -f= -c= -b= --delimiter= --fields="),
        "paste" | "column" | "join" => files(Reads, "-d= -s? -t?"),
        "sort" | "shuf" => files(Reads, "-o> --output> -k= -t= -S= -T="),
        "base64" => files(Reads, "-w= -b= -o>"),
        "iconv" => files(Reads, "-f= -t= -o> --output>"),
        "diff" => files(Reads, "-x= --exclude= -I= -U= -C= --label= --from-file< --to-file<"),
        "uniq" => files(Converts, "-f= -s= -w="),
        "xxd" => single_dash(files(Converts, "-l= -s= -c= -g= -o= -n=")),
        "gpg" | "age" => {
            files(Reads, "-o> --output> -r= --recipient= -u= -i= --homedir= --keyring=")
        }
        "openssl" => single_dash(with(Role::Inert, "-in< -out> -keyout>")),
        "grep" | "egrep" | "fgrep" | "zgrep" | "ugrep" => files(
            Searches,
            "-e^ --regexp^ -f<^ --file<^ -A= -B= -C= -m= -d= -D= --include* --exclude= \
             --exclude-dir= --exclude-from= --max-count= --context= --after-context= \
             --before-context= --label=",
        ),
        "rg" => files(
            Searches,
            "-e^ --regexp^ -f<^ --file<^ -g* --glob* --iglob* -A= -B= -C= -m= -t= -T= -r= -j= -M= \
             -d= -E= --type= --type-not= --type-add= --replace= --max-count= --max-depth= \
             --context= --color= --sort= --ignore-file= --files.",
        ),
        "ag" | "ack" => files(Searches, "-A= -B= -C= -m= -G= --ignore= --ignore-dir="),
        "sed" => files(Filters, "-e^ --expression^ -f<^ --file<^ -i? -I? -l= --in-place"),
        "awk" | "gawk" | "mawk" | "nawk" => {
            files(Filters, "-f<^ --file<^ -e^ -F= -v= -i= --assign=")
        }
        "jq" | "jaq" => files(
            Filters,
            "-f<^ --from-file<^ --arg+ --argjson+ --slurpfile+< --rawfile+< --indent= -L=",
        ),
        "yq" => files(Filters, "-o= -p= -I= --from-file<^"),
        "curl" => with(
            Role::Downloads,
            "-d@ --data@ --data-binary@ --data-ascii@ --data-urlencode@ --json@ -F@ --form@ -H@ \
             --header@ -T< --upload-file< -K< --config< -o> --output> -D> --dump-header> -c> \
             --cookie-jar> --data-raw= -X= --request= -u= --user= -A= -e= -b= -w= -m= -x= -E= -r=",
        ),
        "wget" => with(
            Role::Downloads,
            "-O> --output-document> -o> -P> --directory-prefix> -i< --input-file< --post-file< \
             --body-file< --header= -U= -T= -t=",
        ),
        "fetch" | "aria2c" | "nc" | "ncat" | "netcat" => with(Role::Downloads, ""),
        "http" | "https" | "xh" => files(Posts, "-o> --output> -a="),
        "tar" | "bsdtar" => with(
            Role::Archives,
            "-f= --file= -C= --directory= -T< --files-from< -X= --exclude= --exclude-from= -I= \
             --transform= --strip-components=",
        ),
        "zip" => with(Role::Archives, "-P= -b= -n="),
        "unzip" => with(Role::Archives, "-d= -P= -l. -t. -v."),
        "7z" | "7za" | "7zz" => single_dash(with(Role::Archives, "")),
        "gzip" | "gunzip" | "bzip2" | "bunzip2" | "xz" | "unxz" | "zstd" => {
            with(Role::Archives, "-S= -o> -l. -t.")
        }
        _ => return None,
    })
}

fn writer_entry(name: &str) -> Option<Program> {
    Some(match name {
        "rm" | "unlink" | "srm" => files(Deletes, "--recursive --force"),
        "shred" => files(Shreds, "-n= -s= --iterations= --size= --random-source="),
        "rimraf" | "del-cli" => files(DeletesAll, "--dry-run."),
        "rmdir" | "trash" | "trash-put" => files(Writes(How::Move), ""),
        "touch" => files(Writes(How::Create), "-d= -r= -t= --date= --reference="),
        "mkdir" | "mkfifo" => files(Writes(How::Create), "-m= --mode="),
        "tee" | "sponge" => files(Writes(How::Plain), "--append"),
        "truncate" => files(Writes(How::Plain), "-s= --size= -r= --reference="),
        "dos2unix" | "unix2dos" | "strip" => files(Writes(How::Edit), "-o>"),
        "patch" => files(Patches, "-p= -i< --input< -o> --output> -d/ --directory/ --dry-run."),
        "apply_patch" | "applypatch" => files(AppliesPatch, ""),
        "chmod" | "chown" | "chgrp" | "chflags" | "chattr" => {
            files(Permits, "--recursive --reference^ --from=")
        }
        "setfacl" => files(Writes(How::Permissions), "-m= -x= --set= --recursive"),
        "cp" | "ditto" => files(Copies, "-t= --target-directory= -S= --suffix= --recursive"),
        "install" => {
            files(Copies, "-t= --target-directory= -m= --mode= -o= --owner= -g= --group= -S=")
        }
        "mv" => files(Moves, "-t= --target-directory= -S= --suffix="),
        "ln" | "link" => files(Links, "-t= --target-directory= -S= --suffix="),
        "scp" => files(Syncs, "-i= -P= -o= -F= -J= -c= -l= -S="),
        "rsync" => files(
            Syncs,
            "-n. --dry-run. --list-only. -e= --rsh= -f= --filter= --exclude= --include= \
             --exclude-from= --include-from= --files-from< --chmod= --chown= --link-dest= \
             --backup-dir= --bwlimit= --port= --timeout= --rsync-path= --log-file>",
        ),
        "dd" => files(Dd, ""),
        "gcc" | "g++" | "cc" | "clang" | "clang++" | "rustc" => {
            single_dash(with(Role::Inert, "-o>"))
        }
        _ => return None,
    })
}
