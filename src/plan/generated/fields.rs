//! The value to send for each random field of a bundle.

use serde_json::Value;

use super::certificate::Certificate;
use super::known::Known;
use super::locate::Found;
use super::slots::{self, Slot};
use super::text::{self, Part, Text};
use super::{parts, pem};
use crate::diagnostic::{Check, Finding};
use crate::manifest::{Json, Object};
use crate::plan::payload::Generated;
use crate::plan::step::is_task;
use crate::ssa::has_injected_ca;
use crate::stack::{Bundle, Novelty};

pub struct Member<'a> {
    pub object: &'a Object,
    pub live: Option<&'a Value>,
    /// A run set out to change it, and may not have done so.
    pub is_interrupted: bool,
}

/// For the objects of one bundle.
///
/// Each random value keeps its live one, and so does a new copy or a hash of it. What a chart signs or salts stays only
/// while it still says what the chart says. Jobs follow the other objects.
pub fn keep(bundle: &Bundle, members: &[Member<'_>]) -> Vec<Generated> {
    let slots =
        members.iter().enumerate().flat_map(|(position, member)| slots::of(position, member.object, member.live));
    let slots = Vec::from_iter(slots);
    let is_source = |slot: &&Slot<'_>| {
        let Member { object, live, .. } = members[slot.member];
        // A CA that a controller has written says nothing of the chart's certificates.
        let is_injected = |live| slot.pointer.ends_with("/caBundle") && has_injected_ca(&object.id, live);
        !is_task(object) && !slot.is_stamp() && !live.is_some_and(is_injected)
    };
    let mut sources = Vec::from_iter(slots.iter().filter(is_source));
    sources.sort_by_key(|slot| {
        (!members[slot.member].object.id.is_secret(), !slot.text.as_ref().is_some_and(Text::is_whole))
    });
    let values = sources
        .iter()
        .flat_map(|slot| slot.text.iter().flat_map(Text::values).map(|part| (&members[slot.member], part)));
    let values = Vec::from_iter(values);
    let certified = pem::certified(&Vec::from_iter(values.iter().map(|(_, part)| part.fresh.clone())));
    let certified = Vec::from_iter(values.iter().zip(certified).filter(|(_, is)| *is).map(|(value, _)| *value));
    let (mut known, mut passwords) = (Known::default(), bundle.passwords.clone());
    for (_, part) in &values {
        live_of(part).into_iter().for_each(|live| known.learn(&part.fresh, live));
    }
    let renews = certified.iter().any(|(member, part)| is_outdated(bundle, member, part, &known));
    let is_renewed = |part: &Part| renews && certified.iter().any(|(_, other)| other.fresh.trim() == part.fresh.trim());
    let mut own = Vec::new();
    for (_, part) in values.iter().filter(|(_, part)| part.live == Found::New) {
        if known.copy(&part.fresh).or_else(|| known.digest(&part.fresh)).is_none() {
            own.push(&part.fresh);
            known.learn(&part.fresh, &part.fresh);
        }
    }
    for secret in members.iter().map(|member| member.object).filter(|object| object.id.is_secret()) {
        let data = crate::ssa::desired::manifest(secret)["data"].take();
        passwords.extend(data.entries().filter_map(|(_, value)| text::decoded(value.text())));
    }

    let mut kept = vec![Generated::default(); members.len()];
    for slot in &slots {
        let (member, kept) = (&members[slot.member], &mut kept[slot.member]);
        let mut choose = |part: &Part| {
            let (live, copy) = (live_of(part).map(String::from), known.copy(&part.fresh));
            if is_renewed(part) {
                kept.loses_key |= live.is_some_and(|live| live != part.fresh && pem::is_private(&live));
                Some(part.fresh.clone())
            } else if parts::is_salted(&part.fresh) {
                let is_new = bundle.novelty == Novelty::New || member.is_interrupted;
                let verified = known.salted(&part.fresh, live.as_deref(), &passwords);
                verified.or(live.filter(|_| !is_new)).or_else(|| Some(part.fresh.clone()))
            } else if let Some(encrypted) = known.encrypted(&part.fresh, live.as_deref(), &passwords) {
                Some(encrypted)
            } else {
                let is_free = part.live == Found::New || part.is_time || is_task(member.object);
                let (first, second) = if is_task(member.object) { (copy, live) } else { (live, copy) };
                let hash = known.digest(&part.fresh).or_else(|| known.salted_digest(&part.fresh, &passwords));
                hash.or(first).or(second).or_else(|| is_free.then(|| part.fresh.clone()))
            }
        };
        let value = match &slot.text {
            Some(text) => text.with(&mut choose).map(|text| slot.holding(text)),
            None => Some(slot.live.or_else(|| twin(slot, &slots)).unwrap_or(&slot.fresh).clone()),
        };
        let values = || slot.text.iter().flat_map(Text::values);
        let is_own = |part: &Part| own.contains(&&part.fresh) && !parts::is_salted(&part.fresh) && !is_renewed(part);
        let is_copy = |part: &Part| known.copy(&part.fresh).or_else(|| known.digest(&part.fresh)).is_some();
        let differs = match is_task(member.object) {
            true => slot.text.as_ref().is_some_and(|text| !text.has_same_settings()),
            false => value.as_ref() != slot.live,
        };
        let lists = [
            (&mut kept.frozen, value.is_none()),
            (&mut kept.changed, value.is_some() && slot.live.is_some() && differs),
            (&mut kept.own, values().any(is_own)),
            (&mut kept.stamps, slot.is_stamp() && !values().any(is_copy)),
        ];
        lists.into_iter().filter(|(_, is)| *is).for_each(|(list, _)| list.push(slot.pointer.clone()));
        kept.values.extend(value.or(slot.live.cloned()).map(|value| (slot.pointer.clone(), value)));
    }
    kept
}

fn live_of(part: &Part) -> Option<&str> {
    if let Found::Live(live) = &part.live { Some(live) } else { None }
}

/// The live value of another field that was given the same one.
fn twin<'a>(slot: &Slot<'_>, slots: &[Slot<'a>]) -> Option<&'a Value> {
    slots.iter().filter(|other| other.fresh == slot.fresh).find_map(|other| other.live)
}

/// Certificates and their keys work only together, so one that is outdated has them all made anew.
fn is_outdated(bundle: &Bundle, member: &Member<'_>, part: &Part, known: &Known) -> bool {
    let Some(live) = live_of(part).filter(|live| !live.trim().is_empty()) else {
        return part.live != Found::New || known.copy(&part.fresh).is_none();
    };
    if bundle.novelty == Novelty::Stored {
        return member.is_interrupted && live != part.fresh;
    }
    // The chart's own is valid from the moment at which it was made.
    Certificate::read(&part.fresh).is_some_and(|fresh| {
        Certificate::read(live).is_none_or(|live| live.names != fresh.names || live.nears_expiry(fresh.not_before))
    })
}

/// Whether a stored rendering will not do, since a random value of this object has to be made anew. Without
/// `now`, no certificate counts as old.
pub fn needs_new_values(object: &Object, live: Option<&Value>, now: Option<i64>) -> bool {
    let expires = |part: &Part| {
        live_of(part).and_then(Certificate::read).zip(now).is_some_and(|(live, now)| live.nears_expiry(now))
    };
    let is_due = |slot: &Slot<'_>| match slot.live {
        Some(_) => slot.text.iter().flat_map(Text::values).any(expires),
        None => object.id.is_secret(),
    };
    slots::of(0, object, live).iter().any(is_due)
}

pub fn frozen(object: &Object, pointer: &str) -> Finding {
    let message = format!("{} has a changed setting in {pointer} that cannot be told from its random part", object.id);
    object
        .blame(Finding::blocked(Check::GeneratedField, message))
        .note("to send the field would replace that part")
        .hint("set the random part in the chart's values; or make the change in the live field yourself")
}
