//! What a read asks for.

/// How much of an object is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Projection {
    Full,
    /// The server sends no more.
    Metadata,
    /// Metadata and status. The server sends it all, but the rest is not kept.
    Status,
}

/// Which objects of a kind. An empty part narrows nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selector {
    pub namespace: String,
    pub labels: String,
    pub fields: String,
}

impl Selector {
    pub fn within(namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..Self::default() }
    }

    pub fn labelled(self, labels: impl Into<String>) -> Self {
        Self { labels: labels.into(), ..self }
    }

    pub fn with_field(self, field: &str, value: &str) -> Self {
        let escaped = value.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
        Self { fields: format!("{field}={escaped}"), ..self }
    }
}
