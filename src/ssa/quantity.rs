//! Quantities, which the server rewrites: `0.5` comes back as `500m`, and `1024Mi` as `1Gi`.

use serde_json::Value;

/// Whether both are quantities, and the same amount.
pub fn same(one: &Value, other: &Value) -> bool {
    nanos(one).is_some_and(|amount| nanos(other) == Some(amount))
}

/// The amount in billionths, which is the finest that Kubernetes keeps.
pub fn nanos(value: &Value) -> Option<i128> {
    let text = value.as_str().map(String::from).or_else(|| Some(value.as_number()?.to_string()))?;
    let end = text.find(|mark: char| !mark.is_ascii_digit() && !"+-.".contains(mark)).unwrap_or(text.len());
    let (number, suffix) = text.split_at(end);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].iter().position(|unit| *unit == suffix);
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].iter().position(|unit| *unit == suffix);
    let (factor, tens) = match (binary, decimal) {
        (Some(step), _) => (1 << (10 * (step + 1)), 9),
        (_, Some(step)) => (1, 3 * step as i64),
        _ => (1, i64::from(suffix.strip_prefix(['e', 'E'])?.parse::<i16>().ok()?) + 9),
    };
    let digits = format!("{whole}{fraction}").parse::<i128>().ok()?.checked_mul(factor)?;
    let tens = tens - fraction.len() as i64;
    let scale = 10i128.checked_pow(u32::try_from(tens.unsigned_abs()).ok()?)?;
    if tens >= 0 { digits.checked_mul(scale) } else { Some(digits / scale) }
}
