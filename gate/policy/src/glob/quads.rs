//! Four bytes in a row, by which one pass over a path rules out most globs. A glob mostly spells out
//! some part of a name, and a path that lacks a quad of that part cannot fit it.

use super::{MAX_CHOICES, most_choices, without_braces};

pub(crate) type Quad = u32;

/// Every quad of a path in ASCII, in small letters and with a slash at either end.
pub(crate) fn quads_in(path: &str) -> impl Iterator<Item = Quad> {
    path.bytes().chain([b'/']).scan(Quad::from(b'/'), |quad, byte| {
        *quad = *quad << 8 | Quad::from(byte.to_ascii_lowercase());
        Some(*quad)
    })
}

/// One quad for each choice of the glob's braces. A path has one of them if it fits the glob, or if
/// what follows one of its slashes does.
pub(crate) fn quads_of(glob: &str) -> Option<Vec<Quad>> {
    if !glob.is_ascii() || glob.contains(['[', '\\', '!']) {
        return None;
    }
    without_braces(&glob.to_ascii_lowercase()).iter().map(|choice| quad_of(choice)).collect()
}

fn quad_of(choice: &str) -> Option<Quad> {
    // Slashes stand for the two ends, since `a/**` fits `a` and `**/a` does too.
    let whole = ["/", super::below("~", choice).unwrap_or(choice), "/"].concat();
    let is_plain = |name: &str| name == "**" || !name.contains("**") && !name.contains(['{', '}']);
    if !whole.split('/').all(is_plain) {
        return None;
    }
    let quads = whole.split(['*', '?']).flat_map(|spelled| spelled.as_bytes().array_windows());
    // Few paths have a hidden name. Failing that, the end of a glob says the most.
    let rarest = quads.max_by_key(|quad| quad.starts_with(b"/."))?;
    Some(Quad::from_be_bytes(*rarest))
}

/// The sorted quads of a list of globs.
#[derive(Clone, Debug)]
pub(crate) struct Sieve(Vec<Quad>);

impl Sieve {
    /// Globs without braces have none, since matching them is as quick as sifting.
    pub(crate) fn of<'g>(globs: impl Iterator<Item = &'g str> + Clone) -> Option<Self> {
        let choices = globs.clone().map(most_choices).fold(0, usize::saturating_add);
        if choices == globs.clone().count() || choices > MAX_CHOICES {
            return None;
        }
        let mut quads = globs.map(quads_of).collect::<Option<Vec<_>>>()?.concat();
        quads.sort_unstable();
        Some(Self(quads))
    }

    /// Whether `path` fits none of the globs, from whichever of its folders they start.
    pub(crate) fn rules_out(&self, path: &str) -> bool {
        path.is_ascii() && !quads_in(path).any(|quad| self.0.binary_search(&quad).is_ok())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::glob::{matches, validate};

    #[test]
    fn no_glob_that_fits_is_ruled_out_and_most_others_are() {
        const GLOBS: [&str; 17] = [
            "ab",
            "ab",
            "/",
            "/",
            ".a",
            "*",
            "?",
            "**/",
            "/**",
            "**",
            "{ab,.a}",
            "{,**/}",
            "{/**,}",
            "{a,{b,/}}",
            "[ab]",
            "{*,}",
            ",",
        ];
        let mut made_of = crate::glob::tests::random_texts(5, 4);
        let (mut fitting, mut ruled_out) = (0, 0);
        for _ in 0..3000 {
            let glob = made_of(&GLOBS);
            let Some(quads) = validate(&glob).ok().and_then(|()| quads_of(&glob)) else { continue };
            for _ in 0..30 {
                let path = made_of(&["ab", "/ab", "/", ".a", "/.a", "a", ","]);
                let is_candidate = quads_in(&path).any(|quad| quads.contains(&quad));
                assert!(is_candidate || !matches(&glob, &path), "{glob} on {path}");
                fitting += usize::from(matches(&glob, &path));
                ruled_out += usize::from(!is_candidate);
            }
        }
        assert!(fitting > 300 && ruled_out > 10_000, "{fitting} fit, {ruled_out} were ruled out");
    }

    #[test]
    fn a_sieve_rules_out_only_a_path_that_fits_none_of_its_globs() {
        let sieve = |globs: &[&str]| Sieve::of(globs.iter().copied());
        let keys = sieve(&["**/{id_rsa*,*.key}", "~/.Azure/**"]).unwrap();
        for path in ["/p/id_rsa.old", "/p/a.key", "/h/.azure", "/p/\u{212a}"] {
            assert!(!keys.rules_out(path), "{path}");
        }
        assert!(keys.rules_out("/p/src/keys.rs"));
        assert!(sieve(&["**/{id_rsa,*.key}", "**/*"]).is_none());
    }
}
