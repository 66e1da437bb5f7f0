//! An answer of the API server, parsed.

use bytes::Bytes;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::api::{ApiError, ApiResult, Projection, Write, Written};
use crate::manifest::Json;
use crate::manifest::discovery::Resource;
use crate::redact;

pub struct Reply {
    pub body: Bytes,
    pub warnings: Vec<String>,
    pub created: bool,
}

impl Reply {
    pub fn parse<T: DeserializeOwned>(&self) -> ApiResult<T> {
        serde_json::from_slice(&self.body).map_err(|error| {
            ApiError::other(format!(
                "the answer is not the JSON that Kubernetes sends (line {}, column {})",
                error.line(),
                error.column()
            ))
        })
    }

    /// Of an answer that is a Secret or a list of them.
    pub fn secret_values(&self) -> Vec<String> {
        let answer = self.parse::<Value>().unwrap_or_default();
        let secrets = answer["items"].items().iter().chain([&answer]);
        secrets
            .filter(|secret| secret["type"] != crate::inventory::rendering::TYPE)
            .flat_map(redact::secret_values)
            .collect()
    }

    pub fn written(self, write: &Write) -> ApiResult<Written> {
        Ok(Written {
            object: projected(&self.body, &write.resource, write.reply)?,
            created: self.created,
            warnings: self.warnings,
        })
    }
}

/// One object in the projection that was asked for, with the `apiVersion` and `kind` that list items lack.
pub fn projected(text: &[u8], resource: &Resource, projection: Projection) -> ApiResult<Value> {
    #[derive(Deserialize)]
    struct Slim {
        #[serde(default)]
        metadata: Value,
        #[serde(default)]
        status: Value,
    }
    let parsed: serde_json::Result<Value> = match projection {
        Projection::Status => {
            serde_json::from_slice(text).map(|slim: Slim| json!({"metadata": slim.metadata, "status": slim.status}))
        }
        _ => serde_json::from_slice(text),
    };
    let mut object = parsed.map_err(|_| ApiError::other("the answer is not a Kubernetes object"))?;
    object.set(&["apiVersion"], resource.api.api_version().into());
    object.set(&["kind"], resource.api.kind.as_str().into());
    Ok(object)
}
