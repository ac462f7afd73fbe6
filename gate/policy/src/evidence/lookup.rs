//! What a call consults, and the evidence that this would give if it succeeded.

use tallygate_catalogue::{Args, Consults, Operands};
use tallygate_core::Layer;
use tallygate_core::effects::Run;
use tallygate_core::evidence::{Evidence, Package};
use tallygate_core::form::{Form, Role};
use tallygate_source::installed_at;

use super::address::Address;
use super::family::vendor_in;
use super::packages::request_of;
use super::tables::{Sources, Tables};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Lookup {
    /// A package manager asks about a package.
    Asks {
        package: Package,
        program: String,
    },
    /// The same, but it succeeds whatever it finds.
    Searches {
        package: Package,
        program: String,
    },
    Installed(Package),
    Page(Address),
    /// A Context7 id, or a name to be resolved to one.
    Library(String),
    Server(String),
}

pub(super) fn by_run(tables: &Tables, run: &Run) -> Vec<Lookup> {
    let program = tables.program(&run.program);
    let Some(consults) = program.consults else {
        let request = request_of(tables, run);
        let lookup = |package| match (request.searches, request.program.clone()) {
            (true, program) => Lookup::Searches { package, program },
            (false, program) => Lookup::Asks { package, program },
        };
        return request.lookups.iter().cloned().map(lookup).collect();
    };
    let args = Args::parse(&run.args, &program);
    match (consults, args.operands.as_slice()) {
        (Consults::Files, _) => {
            let located = |path: &str| match path.starts_with('/') {
                true => path.to_owned(),
                false => [&run.folder, "/", path].concat(),
            };
            // The operands of `find` go on with its tests.
            let files = args.select(program.reads.or(Some(Operands::All))).iter();
            let files = files.take_while(|word| *word == &"-" || !word.starts_with('-'));
            files.filter_map(|path| installed_at(&located(path))).map(Lookup::Installed).collect()
        }
        (Consults::Pages, addresses) => pages(addresses.iter().copied()),
        (Consults::Context7, ["docs" | "library", library, ..]) => {
            vec![Lookup::Library((*library).to_owned())]
        }
        (Consults::Context7, _) => Vec::new(),
        (Consults::Github, operands) => {
            let repository = match operands {
                ["api", rest @ ..] => {
                    rest.iter().find_map(|arg| arg.trim_start_matches('/').strip_prefix("repos/"))
                }
                ["repo", "view", name, ..] => Some(name.trim_start_matches("https://github.com/")),
                ["release", "view" | "list", ..] => args.value("-R --repo"),
                _ => None,
            };
            repository.and_then(Address::of_repository).map(Lookup::Page).into_iter().collect()
        }
    }
}

/// The lookups of a tool of any family but `command`.
pub(super) fn by_tool(form: &Form<'_>) -> Vec<Lookup> {
    match form.family {
        "file_read" | "search" => {
            let roles = [Role::Reads, Role::Searches, Role::Lists];
            let path = roles.into_iter().find_map(|role| form.text(role)).unwrap_or_default();
            let glob = form.text(Role::Globs).unwrap_or_default();
            installed_at(&[path, "/", glob].concat()).map(Lookup::Installed).into_iter().collect()
        }
        "web" if form.values(Role::Url).next().is_none() => pages(form.words_around_urls()),
        "web" => pages(form.texts(Role::Url)),
        "mcp" => by_server(form),
        _ => Vec::new(),
    }
}

fn by_server(form: &Form<'_>) -> Vec<Lookup> {
    let call = form.call;
    // Copilot joins the server and the tool with a hyphen.
    let marked = call.tool.strip_prefix("mcp__").and_then(|rest| rest.split_once("__"));
    let (server, tool) = marked.or_else(|| call.tool.split_once('-')).unwrap_or_default();
    let mut lookups = pages(form.texts(Role::Url));
    lookups.push(Lookup::Server(server.to_owned()));
    match vendor_in(server).as_str() {
        "context7" => {
            let library = form.text(Role::Library);
            lookups.extend(library.map(|library| Lookup::Library(library.to_owned())));
        }
        "github" if ["file", "release", "search_code"].iter().any(|kind| tool.contains(kind)) => {
            let parts = form.text(Role::RepositoryOwner).zip(form.text(Role::Repository));
            let name = parts.map(|(owner, repository)| [owner, repository].join("/"));
            lookups.extend(name.as_deref().and_then(Address::of_repository).map(Lookup::Page));
        }
        _ => {}
    }
    lookups
}

fn pages<'a>(urls: impl IntoIterator<Item = &'a str>) -> Vec<Lookup> {
    urls.into_iter().filter_map(Address::of_url).map(Lookup::Page).collect()
}

impl Lookup {
    pub(super) fn evidence(&self, sources: &Sources, layer: Layer) -> Vec<Evidence> {
        let one = |package: &Package, source: &str| {
            Evidence::new(layer, Some(package.ecosystem), &package.name, source)
        };
        let docs = |families: Vec<String>, source: &str| -> Vec<Evidence> {
            families.iter().map(|family| Evidence::new(layer, None, family, source)).collect()
        };
        match self {
            Self::Asks { package, program } | Self::Searches { package, program } => {
                vec![one(package, program)]
            }
            Self::Installed(package) => vec![one(package, "installed files")],
            Self::Library(library) => docs(sources.families_in_library(library), "Context7"),
            Self::Server(server) => docs(sources.families_served_by(server), server),
            Self::Page(address) => {
                let listed = sources.registries.iter().chain(&sources.package_docs);
                let packages = listed.flat_map(|(ecosystem, sites)| {
                    sites.iter().filter_map(|site| address.package_on(*ecosystem, site))
                });
                let each_name = |package: Package| {
                    let names = package.names().map(|name| Package::new(package.ecosystem, name));
                    names.map(|named| one(&named, &address.host)).collect::<Vec<_>>()
                };
                let vouched = packages.flat_map(each_name);
                vouched.chain(docs(sources.families_at(address), &address.host)).collect()
            }
        }
    }
}
