//! The table of programs that start another.

use super::Grammar;
use super::table::{Program, Role, leading, single_dash, with};

pub(super) const fn wraps(options: &'static str) -> Program {
    after(0, options)
}

/// A wrapper with operands of its own before the command.
pub(super) const fn after(operands: usize, options: &'static str) -> Program {
    let role = Role::Wraps { joins: false, remote: false, in_shell: false };
    Program { role, grammar: Grammar::of(options).up_to_operand(operands) }
}

/// A wrapper whose command runs in the container that its one operand names.
pub(super) const fn elsewhere(options: &'static str) -> Program {
    Program {
        role: Role::Wraps { joins: false, remote: true, in_shell: false },
        ..after(1, options)
    }
}

pub(super) const fn joining(remote: bool, program: Program) -> Program {
    Program { role: Role::Wraps { joins: true, remote, in_shell: false }, ..program }
}

pub(super) fn entry(name: &str) -> Option<Program> {
    Some(match name {
        "command" | "builtin" | "noglob" | "nocorrect" => {
            leading(Role::Wraps { joins: false, remote: false, in_shell: true }, "-v. -V.")
        }
        "nohup" | "setsid" | "busybox" | "toybox" | "coreutils" | "unbuffer" | "chronic"
        | "cross-env" | "fakeroot" | "eatmydata" | "torsocks" | "proxychains" | "proxychains4"
        | "valgrind" | "dbus-run-session" | "firejail" | "systemd-inhibit" | "prlimit"
        | "corepack" | "shx" | "rtk" => wraps(""),
        "env" => wraps("-u= --unset= -C/ --chdir/ -S! --split-string! -P= -a= --argv0="),
        "exec" => wraps("-a="),
        "time" | "gtime" => wraps("-f= --format= -o> --output>"),
        "nice" => wraps("-n= --adjustment="),
        "ionice" => wraps("-c= -n= --class= --classdata= -p."),
        "stdbuf" | "gstdbuf" => wraps("-i= -o= -e= --input= --output= --error="),
        "caffeinate" => wraps("-t= -w="),
        "arch" => single_dash(wraps("-arch= -e= -d=")),
        "xcrun" => single_dash(wraps("--sdk= -sdk= --toolchain= -f. --find.")),
        "sandbox-exec" => wraps("-f= -p= -n= -D="),
        "strace" | "ltrace" => wraps("-e= -o> -p= -s= -u= -E= -P="),
        "xvfb-run" => wraps("-s= -n= -f= -e= --server-args="),
        "unshare" | "nsenter" | "systemd-run" => wraps("-t= --target= --unit= --property="),
        "sshpass" => wraps("-p= -f= -d="),
        "entr" => wraps(""),
        "screen" => wraps("-S= -c= -t= -X."),
        "dotenv" | "dotenv-cli" | "env-cmd" => wraps("-e= -f= -c= -v= --file="),
        "sudo" => wraps("-u= -g= -h= -p= -C= -D/ -R= -T= -U= --user= --group= --chdir/"),
        "doas" | "pkexec" | "run0" => wraps("-u= -C= --user="),
        "su" | "runuser" => after(usize::MAX, "-c! --command! -s= -g= -u="),
        "timeout" | "gtimeout" => after(1, "-s= --signal= -k= --kill-after="),
        "taskset" | "chrt" | "setarch" | "chroot" | "faketime" | "gosu" => after(1, "-p."),
        "flock" => after(1, "-c! --command! -w= --timeout= --wait= -E="),
        "script" => after(1, "-c! --command!"),
        "nix-shell" => after(usize::MAX, "--run! --command! -A= -I="),
        "npx" | "pnpx" | "bunx" => {
            wraps("-p= --package= -c! --call! -w= --workspace= --prefix= --registry=")
        }
        "uvx" => wraps("--from= --with= -w= -p= --python= --index= --env-file="),
        "hyperfine" => with(
            Role::Lines,
            "-p! --prepare! -s! --setup! -c! --cleanup! -w= --warmup= -r= --runs= -m= -M= -n= -S= -L+ \
             --command-name= --export-json> --export-markdown> --export-csv>",
        ),
        "concurrently" => {
            with(Role::Lines, "-n= --names= -c= --prefix-colors= -p= --prefix= -s= --success=")
        }
        "watch" => joining(false, wraps("-n= --interval=")),
        "watchexec" => joining(false, wraps("-w= -e= -i= -f= --watch= --exts= --ignore=")),
        "ssh" => joining(
            true,
            after(1, "-b= -c= -D= -E= -e= -F= -I= -i= -J= -L= -l= -m= -O= -o= -p= -R= -S= -W= -w="),
        ),
        "xargs" => leading(
            Role::Xargs,
            "-a< --arg-file< -d= --delimiter= -E= -e? -I= -i? -J= -L= -l? -n= --max-args= -P= \
             --max-procs= -s= --max-chars= -R= -S=",
        ),
        "parallel" => leading(
            Role::Parallel,
            "-j= --jobs= -P= -n= -N= -L= -I= -a< --arg-file< -S= -d= -C= --colsep= --delay= \
             --timeout= --joblog> --halt= --retries= --results= --dry-run. --dryrun.",
        ),
        "fd" | "fdfind" => leading(Role::Xargs, ""),
        _ => return None,
    })
}

/// Whether a package manager that is given `verb` starts the package's program of that name.
pub(super) fn is_started_by(suite: &str, verb: &str) -> bool {
    matches!(suite, "pnpm" | "yarn" | "bun" | "package")
        && matches!(
            verb,
            "rimraf"
                | "del-cli"
                | "shx"
                | "prisma"
                | "drizzle-kit"
                | "sequelize"
                | "typeorm"
                | "knex"
                | "supabase"
                | "cdk"
                | "wrangler"
                | "cross-env"
                | "dotenv"
                | "node"
                | "tsx"
        )
}
