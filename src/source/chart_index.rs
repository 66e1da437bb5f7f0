//! The `index.yaml` of a chart repository. It runs to tens of megabytes, so it is read as a stream, and little is kept.

use std::collections::BTreeMap;
use std::io::{BufReader, Read, Seek};

use serde::Deserialize;
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy};

/// By chart, in the order of the file.
pub type Index = BTreeMap<String, Vec<Listing>>;

/// One version of a chart.
#[derive(Clone, Deserialize)]
#[serde(from = "Written")]
pub struct Listing {
    pub version: String,
    pub url: Option<String>,
    pub digest: Option<String>,
    /// Helm passes over one that is not.
    pub is_valid: bool,
}

#[derive(Deserialize)]
struct Written {
    name: Option<String>,
    version: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
    urls: Option<Vec<String>>,
    digest: Option<String>,
}

impl From<Written> for Listing {
    fn from(Written { name, version, kind, urls, digest }: Written) -> Self {
        let is_valid = name.is_some_and(|name| !name.is_empty() && !name.contains('/'))
            && matches!(kind.as_deref(), None | Some("" | "application" | "library"));
        Self { version: version.unwrap_or_default(), url: urls.into_iter().flatten().next(), digest, is_valid }
    }
}

#[derive(Deserialize)]
struct File {
    #[serde(rename = "apiVersion")]
    api_version: Option<String>,
    entries: Option<BTreeMap<String, Option<Vec<Option<Listing>>>>>,
}

/// As Helm does, it tries JSON first. The error does not quote the file, which may be any page.
pub fn read(mut file: impl Read + Seek) -> Result<Index, String> {
    let read = serde_json::from_reader(BufReader::new(&mut file)).or_else(|_| read_yaml(file))?;
    let entries = read.entries.or(read.api_version.map(|_| BTreeMap::new())).ok_or("it has no `entries`")?.into_iter();
    Ok(entries.map(|(chart, listings)| (chart, listings.into_iter().flatten().flatten().collect())).collect())
}

fn read_yaml(mut file: impl Read + Seek) -> Result<File, String> {
    // The download is limited in size, and aliases keep their own limits.
    let budget = serde_saphyr::budget! {
        max_events: usize::MAX,
        max_nodes: usize::MAX,
        max_total_scalar_bytes: usize::MAX,
        enforce_alias_anchor_ratio: false,
    };
    let options = serde_saphyr::options! {
        budget: budget,
        // To let the last win, it would hold the whole file.
        duplicate_keys: DuplicateKeyPolicy::FirstWins,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        emit_comments: false,
        with_snippet: false,
    };
    file.rewind().map_err(|error| error.to_string())?;
    if let Ok(read) = serde_saphyr::from_reader_with_options(BufReader::new(&mut file), options) {
        return Ok(read);
    }
    // This reader holds the whole file. Like Helm's, it passes over `!!timestamp`, `!!binary` and a second document.
    file.rewind().map_err(|error| error.to_string())?;
    File::deserialize(serde_yaml::Deserializer::from_reader(file).next().ok_or("it is empty")?).map_err(|error| {
        error.location().map_or("it cannot be read".into(), |place| format!("line {} cannot be read", place.line()))
    })
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::read;

    #[test]
    fn nulls_aliases_numbers_and_odd_values_elsewhere_do_no_harm() {
        let yaml = "apiVersion: v1\nentries:\n  gone:\n  odd: [null]\n  web:\n\
            \x20 - &first {name: web, version: 1.10, urls: &urls [a.tgz, b.tgz], digest: 1234e5, appVersion: 1e999}\n\
            \x20 - {<<: *first, version: 2.0.0, urls: *urls, created: 2020-01-01, size: .inf}\n\
            \x20 - {version: 3.0.0, urls: null, annotations: {1: a, [b]: c}}\n";
        let json = r#"{"entries": {"gone": null, "odd": [null], "web": [
            {"name": "web", "version": "1.10", "urls": ["a.tgz"], "digest": "1234e5", "description": "\ud83d\ude00"},
            {"name": "web", "version": "2.0.0", "urls": ["a.tgz"]}, {"version": "3.0.0"}]}}"#;
        for text in [yaml, json] {
            let index = read(Cursor::new(text)).unwrap();
            let web = Vec::from_iter(index["web"].iter().map(|one| (&*one.version, one.url.as_deref(), one.is_valid)));
            assert_eq!(web, [("1.10", Some("a.tgz"), true), ("2.0.0", Some("a.tgz"), true), ("3.0.0", None, false)]);
            assert_eq!(index["web"][0].digest.as_deref(), Some("1234e5"));
            assert!(index["gone"].is_empty() && index["odd"].is_empty());
        }
        let tagged = "entries: {web: [{version: 1.0.0, created: !!timestamp 2020-01-01, icon: !!binary gIGC}]}\n---\n";
        assert_eq!(read(Cursor::new(tagged)).unwrap()["web"][0].version, "1.0.0");
        assert!(["", "<html>", "{\"message\": \"log in\"}"].iter().all(|text| read(Cursor::new(text)).is_err()));
    }
}
