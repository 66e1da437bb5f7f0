//! Which nulls of each object are sent. For a custom resource, its CRD decides.

use serde_json::Value;

use crate::api::Projection;
use crate::manifest::crd::Crd;
use crate::manifest::{Id, Object};
use crate::snapshot::{self, Asking, Snapshot};
use crate::ssa::nulls::{self, Meant};
use crate::stack::Stack;

/// One for each object.
pub fn meant(stack: &Stack, snapshot: &Snapshot) -> Asking<Vec<Meant>> {
    snapshot::all(stack.objects.iter().map(|(index, object)| {
        if !nulls::has_any(object.value()) {
            return Ok(Meant::new());
        }
        let schema = if object.id.is_custom() { schema(stack, snapshot, object)? } else { None };
        Ok(nulls::meant(object, stack.bundle_of(index).is_chart, schema.as_ref()))
    }))
}

/// Without one, every null is dropped, as kubectl does.
fn schema(stack: &Stack, snapshot: &Snapshot, object: &Object) -> Asking<Option<Value>> {
    if let Some(crd) = stack.objects.crd_of(&object.id.group_kind()).map(|index| &stack.objects[index]) {
        return Ok(Crd(crd.value()).position(&object.version).and_then(|version| crd.schema(version)));
    }
    let Some(resource) = snapshot.apis.find(&object.api()) else { return Ok(None) };
    let name = format!("{}.{}", resource.plural, object.id.group);
    let id = Id::new("apiextensions.k8s.io", "CustomResourceDefinition", "", &name);
    let crd = snapshot.object(&id, "", Projection::Full)?.map(std::sync::Arc::clone);
    Ok(crd
        .live()
        .map(Crd)
        .and_then(|crd| Some(crd.versions().get(crd.position(&object.version)?)?["schema"]["openAPIV3Schema"].clone())))
}
