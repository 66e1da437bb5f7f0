//! Whether one value keeps to a schema's bounds. The answers name the bound, never the value, which may be secret.

use std::collections::HashMap;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use regex::bytes::{Regex, RegexBuilder};
use serde_json::Value;

use crate::diagnostic::abridge;
use crate::manifest::Json;

/// Compiled patterns. None for one that this engine cannot read, which then proves nothing.
pub type Patterns = HashMap<String, Option<Regex>>;

/// Go's classes such as `\w` are ASCII only, which is also far quicker to compile.
fn compile(pattern: &str) -> Option<Regex> {
    RegexBuilder::new(pattern).unicode(false).build().ok()
}

pub fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.as_f64().is_some_and(|number| number.fract() == 0.0) => "integer",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// A type as someone who writes YAML would say it.
pub fn spoken(name: &str) -> &'static str {
    match name {
        "boolean" => "true or false",
        "integer" => "a whole number",
        "number" => "a number",
        "string" => "a string",
        "array" => "a list",
        "object" => "a map",
        _ => "null",
    }
}

pub fn is_quantity(text: &str) -> bool {
    static QUANTITY: LazyLock<Option<Regex>> =
        LazyLock::new(|| compile(r"^[+-]?[0-9]*\.?[0-9]*([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$"));
    QUANTITY.as_ref().is_none_or(|quantity| quantity.is_match(text.trim().as_bytes()))
}

/// As Go reads it: line breaks are skipped, and spare bits are ignored.
pub fn is_base64(text: &str) -> bool {
    const LENIENT: GeneralPurposeConfig = GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::RequireCanonical);
    GeneralPurpose::new(&base64::alphabet::STANDARD, LENIENT).decode(text.replace(['\r', '\n'], "")).is_ok()
}

/// The first bound that the value breaks, as the end of a sentence that starts with the field.
pub fn broken_bound(schema: &Value, value: &Value, patterns: &mut Patterns) -> Option<String> {
    let choices = schema["enum"].items();
    let is_choice = |choice: &Value| choice == value || (value.is_number() && choice.as_f64() == value.as_f64());
    if !choices.is_empty() && !choices.iter().any(is_choice) {
        return Some(format!("must be one of {}", abridge(choices, 12)));
    }
    let (size, least, most, unit) = match value {
        Value::Number(number) => (number.as_f64()?, "minimum", "maximum", ""),
        Value::String(text) => (text.chars().count() as f64, "minLength", "maxLength", " characters long"),
        Value::Array(items) => (items.len() as f64, "minItems", "maxItems", " items long"),
        _ => return None,
    };
    if schema[least].as_f64().is_some_and(|least| size < least) {
        return Some(format!("must be at least {}{unit}", schema[least]));
    }
    if schema[most].as_f64().is_some_and(|most| size > most) {
        return Some(format!("must be at most {}{unit}", schema[most]));
    }
    let (pattern, text) = (schema["pattern"].as_str()?, value.as_str().filter(|text| text.is_ascii())?);
    let regex = patterns.entry(pattern.into()).or_insert_with(|| compile(pattern)).as_ref()?;
    (!regex.is_match(text.as_bytes())).then(|| format!("must match {pattern}"))
}
