//! What an unquoted scalar means to kubectl, whose dialect is neither YAML 1.1 nor 1.2.

use serde_json::Value;

pub enum Scalar {
    Text,
    Value(Value),
    /// Infinity or not-a-number, which JSON cannot hold.
    NotFinite,
}

pub fn resolve(text: &str) -> Scalar {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Scalar::Value(Value::Null),
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Scalar::Value(true.into()),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            Scalar::Value(false.into())
        }
        ".nan" | ".NaN" | ".NAN" => Scalar::NotFinite,
        _ if !text.starts_with(|first: char| first.is_ascii_digit() || matches!(first, '+' | '-' | '.')) => {
            Scalar::Text
        }
        _ if matches!(unsigned(text), ".inf" | ".Inf" | ".INF") => Scalar::NotFinite,
        _ => {
            let digits = text.replace('_', "");
            integer(&digits).or_else(|| float(&digits)).map_or(Scalar::Text, Scalar::Value)
        }
    }
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

fn integer(text: &str) -> Option<Value> {
    let (radix, digits) = match unsigned(text).as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned(text)[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned(text)[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned(text)[2..]),
        [b'0', ..] => (8, unsigned(text)),
        _ => (10, unsigned(text)),
    };
    if digits.starts_with('+') {
        return None;
    }
    let size = u64::from_str_radix(digits, radix).ok()?;
    let signed = if text.starts_with('-') { -i128::from(size) } else { i128::from(size) };
    match i64::try_from(signed) {
        Ok(number) => Some(number.into()),
        Err(_) => (signed > 0).then(|| number(size as f64)),
    }
}

fn float(text: &str) -> Option<Value> {
    // Rust also parses `inf` and `nan`, which are strings here.
    let numeric = text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte));
    text.parse::<f64>().ok().filter(|parsed| numeric && parsed.is_finite()).map(number)
}

/// A whole number is sent as an integer, however it was written.
pub fn number(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() < i64::MAX as f64 { (value as i64).into() } else { value.into() }
}
