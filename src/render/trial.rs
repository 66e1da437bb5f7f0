//! Renders a folder that is in no stack yet, to see what it holds. Nothing of that reaches the cache.

use super::apis::{self, ApiSet};
use super::input::RenderInput;
use super::renderers::RenderContext;
use crate::diagnostic::Result;
use crate::lockfile::Pin;
use crate::manifest::Object;
use crate::stack::definition::Origin;
use crate::stack::recipe::{Recipe, Renderer};
use crate::stack::{Bundle, Settings};

pub async fn objects(
    bundle: Bundle,
    renderer: Renderer,
    settings: &Settings,
    context: &RenderContext,
) -> Result<Vec<Object>> {
    let (origin, kubernetes) = (Origin::Here { version: None }, apis::kubernetes(settings));
    let input = RenderInput::of(origin, Recipe::plain(bundle, renderer), Pin::default(), kubernetes);
    Ok(input.render(context, &ApiSet::new()).await?.objects)
}
