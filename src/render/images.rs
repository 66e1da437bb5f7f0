//! Writes a bundle's image pins and mirrors into its objects.

use crate::diagnostic::Finding;
use crate::lockfile::ImagePin;
use crate::manifest::Object;
use crate::stack::Bundle;
use crate::stack::image::{Image, Mirrors};
use crate::stack::image_refs::{ImageRef, ImageRefs};

pub fn is_pin_of(pin: &ImagePin, wanted: &ImageRef) -> bool {
    let written = pin.digest.as_ref().filter(|_| pin.as_written);
    let tag = if pin.is_bare() { Some("latest") } else { pin.tag.as_deref() };
    (&pin.name, tag, written) == (&wanted.image.name, wanted.image.tag.as_deref(), wanted.image.digest.as_ref())
}

pub fn rewrite(refs: &ImageRefs, objects: &mut [Object], pins: &[ImagePin], mirrors: &Mirrors) {
    refs.rewrite(objects, |site| {
        let (wanted, pin) = (&site.wanted.image, pins.iter().find(|pin| is_pin_of(pin, &site.wanted)));
        let tag = wanted.tag.clone().filter(|_| !(site.is_bare && pin.is_some_and(ImagePin::is_bare)));
        let digest = pin.and_then(|pin| pin.digest.clone()).or(wanted.digest.clone());
        let is_rewritten = !site.is_in_text || pin.is_some_and(|pin| pin.in_text);
        is_rewritten.then(|| Image { name: mirrors.apply(&site.name), tag, digest })
    });
}

pub fn warnings(refs: &ImageRefs, bundle: &Bundle, objects: &[Object], pins: &[ImagePin]) -> Vec<Finding> {
    refs.warnings(bundle, objects, |wanted| pins.iter().any(|pin| pin.in_text && is_pin_of(pin, wanted)))
}
