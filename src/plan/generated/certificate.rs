//! What a certificate is for, and until when.

use std::collections::BTreeSet;

use jiff::civil::DateTime;
use jiff::tz::Offset;
use yasna::models::TaggedDerValue;

use super::pem;

const SUBJECT_ALT_NAME: &[u8] = &[85, 29, 17];
const MOST_LEAD_SECONDS: i64 = 30 * 24 * 3600;

pub struct Certificate {
    /// Its subject and its other names, as they are encoded.
    pub names: BTreeSet<Vec<u8>>,
    /// In seconds since 1970.
    pub not_before: i64,
    pub not_after: i64,
}

impl Certificate {
    /// The first in a PEM text.
    pub fn read(text: &str) -> Option<Self> {
        let whole = members(&pem::bytes(text))?;
        let signed = members(whole.first()?.value())?;
        let fields = members(signed.first()?.value())?;
        let is_tagged = |field: &&TaggedDerValue| field.tag().tag_class == yasna::TagClass::ContextSpecific;
        let plain = Vec::from_iter(fields.iter().filter(|field| !is_tagged(field)));
        let [_serial, _algorithm, _issuer, validity, subject, ..] = plain[..] else { return None };
        let [not_before, not_after] = &members(validity.value())?[..] else { return None };
        let mut names = BTreeSet::from([subject.value().to_vec()]);
        if let Some(extensions) = fields.iter().filter(is_tagged).find(|field| field.tag().tag_number == 3) {
            for extension in members(members(extensions.value())?.first()?.value())? {
                if let [kind, .., content] = &members(extension.value())?[..]
                    && kind.value() == SUBJECT_ALT_NAME
                {
                    let others = members(members(content.value())?.first()?.value())?;
                    names.extend(others.iter().map(|name| name.value().to_vec()));
                }
            }
        }
        Some(Self { names, not_before: seconds(not_before)?, not_after: seconds(not_after)? })
    }

    /// Whether a third of its life is left, and at most 30 days.
    pub fn nears_expiry(&self, now: i64) -> bool {
        self.not_after - now <= MOST_LEAD_SECONDS.min((self.not_after - self.not_before) / 3).max(0)
    }
}

/// The DER values that follow one another in these bytes.
fn members(bytes: &[u8]) -> Option<Vec<TaggedDerValue>> {
    let sequence =
        TaggedDerValue::from_tag_pc_and_bytes(yasna::tags::TAG_SEQUENCE, yasna::PCBit::Constructed, bytes.into());
    let wrapped = yasna::construct_der(|writer| writer.write_tagged_der(&sequence));
    yasna::parse_der(&wrapped, |reader| reader.collect_sequence_of(|member| member.read_tagged_der())).ok()
}

fn seconds(time: &TaggedDerValue) -> Option<i64> {
    let text = std::str::from_utf8(time.value()).ok()?;
    // A year of two digits is from 1950 to 2049.
    let century = if text.len() > 13 {
        ""
    } else if text < "50" {
        "20"
    } else {
        "19"
    };
    let time = DateTime::strptime("%Y%m%d%H%M%SZ", format!("{century}{text}")).ok()?;
    Some(Offset::UTC.to_timestamp(time).ok()?.as_second())
}
