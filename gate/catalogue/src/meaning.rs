//! What an option can mean.

use serde::Deserialize;

/// One thing that an option means. It may have several.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Meaning {
    /// It takes no value. Listing a long one lets it be known when it is abbreviated.
    Flag,
    /// With it, the program touches nothing.
    Harmless,
    /// With it, what lies in a folder is touched too.
    Recursive,
    /// With it, files are added to and not replaced.
    Appends,
    /// With it, the files that would be read are edited.
    InPlace,
    /// With it, the first operand is one more file, and not a pattern, a script or a mode.
    ReplacesFirst,
    /// With it, a password comes on standard input.
    SecretOnInput,
    /// With it, a runner fetches the package that it is to start.
    AllowsFetch,
    /// With it, a page that is not found makes the program fail.
    ChecksStatus,
    /// With it, the program prints how many lines it has found, and not the lines.
    Counts,
    /// The words after it are a command, which the program starts.
    Command,
    /// It has a value only if that is attached, as in `-pVALUE`.
    Attached,
    /// It has no value if another option follows.
    Optional,

    // Each meaning from here on gives the option a value.
    Value,
    /// It takes two words, of which the second is its value.
    TwoValues,
    /// A file that is read.
    Reads,
    /// A file that is written.
    Writes,
    /// A file or folder that is deleted.
    Deletes,
    /// Data, in which `@FILE` is uploaded.
    Uploads,
    /// A glob that names files to search.
    Searches,
    /// The folder to work in.
    Folder,
    /// Code that the program runs.
    Code,
    /// A password or a token.
    Secret,
    /// `user:SECRET`, or `SECRET:` as some services want their keys.
    UserAndSecret,
    /// `name=SECRET`, `user%SECRET` or `user,SECRET`.
    NameAndSecret,
    /// `name=SECRET`. Without `=` it is a file.
    Cookies,
    /// The package that is meant, in the place of the operand.
    Package,
    /// Packages that are fetched as well.
    ExtraPackages,
    /// A path or a repository, so that no registry is asked.
    LocalPackage,

    // Each meaning from here on is a notation in which the value names a host that is contacted.
    /// A URL, whose scheme may be left out.
    Address,
    /// `[user@]host[:port]`, or several parted by commas.
    Host,
    /// A file or a package, unless it is written as a URL.
    Url,
    /// A URL or `[user@]host:path`, and otherwise a path or a name.
    Remote,
    /// An image, whose name may start with its registry.
    Image,
    /// A database's name, its URL, or PostgreSQL's `host=NAME`.
    Database,
    /// `NAME=VALUE`, where names such as `ProxyJump` and `http.proxy` tell of a host.
    Setting,
    /// The command that stands in for `ssh`, with its options.
    SshCommand,
    /// `HOST:PORT:OTHER`, which sends a connection to the other host.
    Reroutes,
    /// `[BIND:]PORT:HOST:PORT`.
    Tunnel,
    /// `TCP:HOST:PORT`, and socat's other addresses.
    Socket,
    /// A file that may name any host.
    AddressesInFile,
}

impl Meaning {
    pub const NOTATIONS: [Self; 12] = {
        use Meaning::*;
        [
            Address,
            Host,
            Url,
            Remote,
            Image,
            Database,
            Setting,
            SshCommand,
            Reroutes,
            Tunnel,
            Socket,
            AddressesInFile,
        ]
    };
}

/// All that one option means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Meanings(u64);

impl Meanings {
    pub(crate) fn to_bytes(self) -> [u8; 8] {
        self.0.to_le_bytes()
    }

    pub(crate) fn from_bytes(bytes: [u8; 8]) -> Self {
        Self(u64::from_le_bytes(bytes))
    }

    pub(crate) fn has(self, meaning: Meaning) -> bool {
        self.0 & 1 << meaning as u32 != 0
    }

    pub(crate) fn add(&mut self, others: Self) {
        self.0 |= others.0;
    }

    pub(crate) fn takes_value(self) -> bool {
        self.0 >> Meaning::Value as u32 != 0 || self.has(Meaning::Attached)
    }

    pub(crate) fn tells_of_secret(self) -> bool {
        use Meaning::{Cookies, NameAndSecret, Secret, SecretOnInput, UserAndSecret};
        [Secret, UserAndSecret, NameAndSecret, Cookies, SecretOnInput]
            .into_iter()
            .any(|meaning| self.has(meaning))
    }
}

impl FromIterator<Meaning> for Meanings {
    fn from_iter<I: IntoIterator<Item = Meaning>>(meanings: I) -> Self {
        Self(meanings.into_iter().fold(0, |bits, meaning| bits | 1 << meaning as u32))
    }
}
