//! Proof that a deletion has been judged.

use crate::snapshot::LiveObject;

/// Allows the deletion of one object, by its uid.
#[derive(Clone)]
pub struct Permit(LiveObject);

impl Permit {
    pub(super) fn new(object: LiveObject) -> Self {
        Self(object)
    }

    pub fn object(&self) -> &LiveObject {
        &self.0
    }
}

/// For something that a run created and that never came to work. Only a webhook configuration or an APIService is
/// taken out again: it holds nothing, and would get in the cluster's way.
pub fn withdrawal(object: &LiveObject) -> Option<Permit> {
    (object.id.is_webhook_configuration() || object.id.is_api_service()).then(|| Permit(object.clone()))
}
