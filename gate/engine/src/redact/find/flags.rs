//! Passwords that only the program's name gives away: after a short flag, or piped in.

use std::ops::Range;

use super::{Found, Kind, Word, values};

#[derive(Clone, Copy, PartialEq)]
enum Takes {
    /// `-pSECRET`; after a space comes something else.
    Attached,
    Password,
    /// `user:SECRET`, or `SECRET:` as some APIs want their keys.
    UserAndPassword,
    /// `name=SECRET`; without `=` it is a file.
    Cookies,
    /// The password comes on standard input.
    Input,
}

/// The flags with which a program, or one of its subcommands, takes a password.
fn flags_of(program: &str) -> Option<&'static [(&'static str, Takes)]> {
    use Takes::{Attached, Cookies, Input, Password, UserAndPassword};
    Some(match program {
        "mysql" | "mysqldump" | "mysqladmin" | "mariadb" | "mariadb-dump" | "7z" | "7za" => {
            &[("-p", Attached)]
        }
        "sshpass" | "mongo" | "mongosh" | "mongodump" | "mongorestore" | "twine" => {
            &[("-p", Password)]
        }
        "login" => &[("-p", Password), ("--password-stdin", Input), ("--with-token", Input)],
        "redis-cli" => &[("-a", Password)],
        "sqlcmd" | "zip" | "unzip" | "mosquitto_pub" | "mosquitto_sub" => &[("-P", Password)],
        "ldapsearch" | "ldapadd" | "ldapmodify" | "add-generic-password" => &[("-w", Password)],
        "openssl" => &[("-k", Password)],
        "secret" => &[("-b", Password), ("--body", Password), ("--value", Password)],
        "curl" => &[
            ("-u", UserAndPassword),
            ("--user", UserAndPassword),
            ("--proxy-user", UserAndPassword),
            ("-b", Cookies),
        ],
        "sudo" => &[("-S", Input)],
        _ => return None,
    })
}

/// What has been seen of the command that the words belong to.
#[derive(Default)]
pub(super) struct Command {
    flags: &'static [(&'static str, Takes)],
    /// Where the text of an `echo` starts, in this command and in the one before.
    echo: Option<usize>,
    earlier_echo: Option<usize>,
}

impl Command {
    pub(super) fn end(&mut self) {
        *self = Self { earlier_echo: self.echo, ..Self::default() };
    }

    pub(super) fn take_in(&mut self, word: &Word<'_>) -> Option<Found> {
        let span = match word.as_str() {
            "echo" | "printf" => {
                let text = word.after().trim_start_matches(' ');
                let text = match text.split_once(' ') {
                    Some((first, rest)) if first == "-n" || first.contains("%s") => rest,
                    _ => text,
                };
                self.echo = Some(word.offset_of(text));
                None
            }
            "set" if word.previous == "secret" => self.piped_in(word.text),
            "chpasswd" => after_user(word.text, self.piped_in(word.text)?),
            flag if flag.starts_with('-') => self.after_flag(word),
            program => {
                // A wrapped program's `-p` is its own: `sshpass -p x ssh -p 22`.
                self.flags =
                    flags_of(program).unwrap_or(if program == "ssh" { &[] } else { self.flags });
                None
            }
        }?;
        values::is_literal(&word.text[span.clone()]).then_some(Found { span, kind: Kind::Password })
    }

    fn after_flag(&self, word: &Word<'_>) -> Option<Range<usize>> {
        let given = word.as_str();
        let ends_cluster = |flag: &str| {
            flag == "-u" && !given.starts_with("--") && given.len() <= 5 && given.ends_with('u')
        };
        let fits = |flag: &str| given == flag || (flag.len() == 2 && given.starts_with(flag));
        let (flag, takes) = self.flags.iter().find(|(flag, _)| fits(flag) || ends_cluster(flag))?;
        let rest =
            if fits(flag) { &word.text[word.span.start + flag.len()..] } else { word.after() };
        let value = rest.strip_prefix('=').unwrap_or(rest.trim_start_matches(' '));
        let span = values::at(word.text, word.offset_of(value));
        match takes {
            Takes::Input => self.piped_in(word.text).or_else(|| here_string(word)),
            Takes::Attached if rest.starts_with(' ') => None,
            Takes::UserAndPassword => after_user(word.text, span?),
            Takes::Cookies => span.filter(|span| word.text[span.clone()].contains('=')),
            _ => span.filter(|_| !rest.starts_with(" -")),
        }
    }

    fn piped_in(&self, text: &str) -> Option<Range<usize>> {
        let span = values::at(text, self.earlier_echo?)?;
        text[span.end..].trim_start_matches(['"', '\'', ' ']).starts_with('|').then_some(span)
    }
}

fn here_string(word: &Word<'_>) -> Option<Range<usize>> {
    let rest = word.after();
    let command = rest[..rest.floor_char_boundary(200)].split(['\n', ';', '|', '&']).next()?;
    let value = rest[command.find("<<<")? + 3..].trim_start_matches(' ');
    values::at(word.text, word.offset_of(value))
}

fn after_user(text: &str, span: Range<usize>) -> Option<Range<usize>> {
    let password = span.start + text[span.clone()].find(':')? + 1;
    if password == span.end {
        let opens =
            text[password..].starts_with(['"', '\'']) && !text[..span.start].ends_with(['"', '\'']);
        if opens { values::at(text, password) } else { Some(span.start..password - 1) }
    } else {
        Some(password..span.end)
    }
}
