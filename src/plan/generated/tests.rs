use rcgen::{CertificateParams, KeyPair, date_time_ymd};
use serde_json::{Value, json};

use super::fields::{Member, keep, needs_new_values};
use super::text::{decoded, encoded};
use crate::diagnostic::Place;
use crate::manifest::{Json, Object};
use crate::plan::payload::Generated;
use crate::stack::{Bundle, Novelty};

/// Three renderings of `{a}` and of `{b}`: the live one, the new one, and a second new one.
const A: [&str; 3] = ["LiveAaaa1234wxyz", "k3JdP0qLm8ZxT5vB", "Yw7nR2cH9sUe4GfA"];
const B: [&str; 3] = ["LiveBbbb5678", "o6IiN1tXa0Dp", "Ez8MuW3hV7jC"];

fn filled(template: &str, rendering: usize) -> String {
    template.replace("{a}", A[rendering]).replace("{b}", B[rendering])
}

fn sha256(text: &str) -> String {
    hex::encode(ring::digest::digest(&ring::digest::SHA256, text.as_bytes()))
}

/// An object with these `data`, by the number of its rendering.
fn object(kind: &str, data: impl Fn(usize) -> Value) -> Object {
    let api_version = if kind == "Job" { "batch/v1" } else { "v1" };
    let whole = |rendering| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "x"}, "data": data(rendering)});
    let [mut object, second] = [1, 2].map(|rendering| Object::new(whole(rendering), Place::file("chart")).unwrap());
    let (one, other) = (data(1), data(2));
    object.generated =
        one.entries().filter(|(key, value)| other[key] != **value).map(|(key, _)| format!("/data/{key}")).collect();
    object.second_rendering = Some(second.into());
    object
}

/// Each object's `data` as it is sent, with what was decided. A live `data` of null stands for no object.
fn sent(bundle: &Bundle, objects: &[(Object, Value)]) -> Vec<(Value, Generated)> {
    let lives = Vec::from_iter(objects.iter().map(|(_, data)| (!data.is_null()).then(|| json!({"data": data}))));
    let members = objects.iter().zip(&lives).map(|((object, _), live)| Member {
        object,
        live: live.as_ref(),
        is_interrupted: false,
    });
    let kept = objects.iter().zip(keep(bundle, &Vec::from_iter(members)));
    kept.map(|((object, _), kept)| (kept.put_into(object).value()["data"].clone(), kept)).collect()
}

/// None if the run blocks.
fn merged(fresh: [String; 2], live: String) -> Option<String> {
    let map = object("ConfigMap", |rendering| json!({"key": fresh[rendering - 1]}));
    let (data, kept) = sent(&Bundle::default(), &[(map, json!({"key": live}))]).remove(0);
    kept.frozen.is_empty().then(|| data["key"].text().into())
}

#[test]
fn a_changed_setting_arrives_and_the_random_parts_stay() {
    for (before, now) in [
        ("postgres://app:{a}@old.example/db", "postgres://app:{a}@new.example:5432/db"),
        ("postgres://app:{a}@db", "postgres://shop:{a}@db"),
        ("id={a};host=one;key={b}", "id={a};host=second;key={b}"),
        ("{a}@one:{b}", "{a}@second:{b}"),
        ("level = info\nkey = {a}\n", "level = debug\nkey = {a}\n"),
        ("old/eu/{a}/", "new/us/{a}/"),
        ("level=info key={a}", "level=debug key={a}"),
        ("key={a};debug=1", "key={a}"),
        ("key: {a}", "key: {a}\nnew: é"),
        ("level: info\n{a}\n", "level: debug\n{a}\n"),
        ("admin\npw: {a}\nbob\npw: {b}\n", "bob\npw: {b}\nadmin\npw: {a}\n"),
        ("test{a}", "prod{a}"),
        (
            "a: 1\nk = -----BEGIN KEY-----\nsame\n{a}\n-----END KEY-----\n",
            "a: 2\nk = -----BEGIN KEY-----\nsame\n{a}\n-----END KEY-----\n",
        ),
    ] {
        let result = merged([1, 2].map(|rendering| filled(now, rendering)), filled(before, 0));
        let expected = Some(filled(now, 0)).filter(|_| now != "prod{a}");
        assert_eq!(result, expected, "{now}");
    }
    let docker = |user: &str, rendering| format!(r#"{{"auth":"{}"}}"#, encoded(&format!("{user}:{}", A[rendering])));
    assert_eq!(merged([docker("robert", 1), docker("robert", 2)], docker("al", 0)), Some(docker("robert", 0)));
}

#[test]
fn what_has_not_changed_stays_to_the_byte() {
    for (now, live) in [("{a}", "by hand\n"), ("{a}", "two\nlines"), ("pw: {a}\nb\npw: {b}", "pw: 1\nb\npw: my-own\n")]
    {
        assert_eq!(merged([1, 2].map(|rendering| filled(now, rendering)), live.into()).as_deref(), Some(live));
    }
    let (times, old) = (["2026-12-25T01:02:03Z", "2026-12-25T01:02:04Z"], "2025-01-01T00:00:00Z");
    assert_eq!(merged(times.map(String::from), old.into()).as_deref(), Some(old));
}

#[test]
fn a_random_part_is_never_guessed() {
    let other = "SomeOtherWord123";
    for (before, now) in [("one {a} {other}", "two {a}"), ("pw: my p@ss word\na: 1", "pw: {a}\na: 2")] {
        let before = filled(before, 0).replace("{other}", other);
        assert_eq!(merged([1, 2].map(|rendering| filled(now, rendering)), before), None, "{now}");
    }
}

#[test]
fn every_form_of_a_kept_password_follows_it_into_new_fields_and_jobs() {
    let forms = |rendering: usize| {
        let password = A[rendering];
        let checksum = sha256(password);
        json!({"url": format!("db://u:{password}@h"), "base64": encoded(password), "sum": checksum, "short": checksum[..10]})
    };
    let secret = object("Secret", |rendering| json!({"password": encoded(A[rendering])}));
    let objects = [
        (secret, json!({"password": encoded(A[0])})),
        (object("ConfigMap", forms), Value::Null),
        (object("Job", |rendering| json!({"password": A[rendering]})), json!({"password": "ThrownAwayBefore"})),
        (object("ConfigMap", |rendering| json!({"token": B[rendering]})), json!({})),
    ];
    let sent = sent(&Bundle::default(), &objects);
    assert_eq!((&sent[1].0, &sent[1].1.own), (&forms(0), &Vec::new()));
    assert_eq!((&sent[2].0, &sent[2].1.changed), (&json!({"password": A[0]}), &Vec::new()));
    assert_eq!((&sent[3].0, &sent[3].1.own), (&json!({"token": B[1]}), &vec!["/data/token".to_owned()]));
}

#[test]
fn a_salted_line_stays_for_as_long_as_its_password_does() {
    let line = |password: &str, salt: usize| {
        let hash = bcrypt::hash_with_salt(password, 4, [salt as u8 * 50; 16]).unwrap();
        format!("robot:{}", hash.format_for_version(bcrypt::Version::TwoA))
    };
    let after = |password: &str, novelty, passwords: &[&str]| {
        let bundle =
            Bundle { novelty, passwords: passwords.iter().map(ToString::to_string).collect(), ..Bundle::default() };
        let map = object("ConfigMap", |rendering| json!({"logins": line(password, rendering)}));
        sent(&bundle, &[(map, json!({"logins": line("first", 0)}))]).remove(0).0["logins"].take()
    };
    assert_eq!(after("first", Novelty::New, &["first"]), line("first", 0));
    assert_eq!(after("second", Novelty::Same, &["second"]), line("second", 1));
    assert_eq!(after("second", Novelty::New, &[]), line("second", 1));
    assert_eq!(after("first", Novelty::Same, &[]), line("first", 0));

    let secret = object("Secret", |one| json!({"password": encoded(A[one]), "logins": encoded(&line(A[one], one))}));
    let logins = sent(&Bundle::default(), &[(secret, json!({"password": encoded(A[0])}))]).remove(0).0["logins"].take();
    assert!(bcrypt::verify(A[0], &decoded(logins.text()).unwrap()["robot:".len()..]).unwrap());
}

#[test]
fn an_encrypted_setting_stays_for_as_long_as_it_is_the_same() {
    // From helm: `encryptAES "key"` of "first" three times, and of "second" twice.
    let texts = [
        "aXpYyEP3m4hKah2uUhb9wmJrBoFmXgdN5GDxsQPwlyo=",
        "rTEkTD78KDlH7M9gv0FqOK0MScj78iYFaU/568zc3zY=",
        "KUQd5cze9bToAHelLA1pxtM2uFSsIYpv8shnECIGIQ4=",
        "lLt6DDCtYUgvFFmQTvDgN8ShYXyQE1rXdKKz5dlPGlY=",
        "gpmGEuAC2pbA7rV4w/jiOroHukkNv/ItNRmNKG2bnCQ=",
    ];
    let bundle = Bundle { passwords: vec!["other".into(), "key".into()], ..Bundle::default() };
    let after = |skipped: usize| {
        let map = object("ConfigMap", |rendering| json!({"word": texts[skipped + rendering]}));
        sent(&bundle, &[(map, json!({"word": texts[0]}))]).remove(0).0["word"].take()
    };
    assert_eq!([after(0), after(2)], [texts[0], texts[3]]);
}

#[test]
fn a_password_that_is_hashed_with_a_random_salt_arrives() {
    let line =
        |password: &str, salt: &str| json!({"login": format!("{salt}:{}", sha256(&format!("{salt}{password}")))});
    let bundle = Bundle { passwords: vec!["second".into()], ..Bundle::default() };
    let map = object("ConfigMap", |rendering| line("second", A[rendering]));
    assert_eq!(sent(&bundle, &[(map, line("first", A[0]))])[0].0, line("second", A[0]));
}

fn issued(host: &str, (year, month): (i32, u8)) -> Value {
    let (key, mut params) = (KeyPair::generate().unwrap(), CertificateParams::new([host.to_owned()]).unwrap());
    (params.not_before, params.not_after) = (date_time_ymd(year, month, 1), date_time_ymd(year + 1, month, 10));
    json!({"tls.crt": encoded(&params.self_signed(&key).unwrap().pem()), "tls.key": encoded(&key.serialize_pem())})
}

#[test]
fn a_ca_that_a_controller_wrote_has_no_certificate_made_anew() {
    let [live, first, second, injected] = ["a", "a", "a", "other"].map(|host| issued(host, (2030, 1)));
    let secret = object("Secret", |rendering| [&first, &second][rendering - 1].clone());
    let api = |ca: &Value, managed: Value| {
        let metadata = json!({"name": "v1.a.example", "managedFields": managed});
        json!({"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": metadata, "spec": {"caBundle": ca["tls.crt"]}})
    };
    let [mut service, again] =
        [&first, &second].map(|ca| Object::new(api(ca, json!([])), Place::file("chart")).unwrap());
    (service.generated, service.second_rendering) = (vec!["/spec/caBundle".into()], Some(again.into()));
    let loses_key = |manager: &str| {
        let managed = json!([{"manager": manager, "operation": "Update", "fieldsV1": {"f:spec": {"f:caBundle": {}}}}]);
        let lives = [(&secret, json!({"data": live})), (&service, api(&injected, managed))];
        let members = lives.each_ref().map(|(object, live)| Member { object, live: Some(live), is_interrupted: false });
        keep(&Bundle::default(), &members)[0].loses_key
    };
    assert_eq!([loses_key("operator"), loses_key("helm")], [false, true]);
}

#[test]
fn certificates_are_made_anew_for_other_names_and_near_their_end() {
    let live = issued("old.example", (2030, 1));
    for (host, now, is_renewed) in
        [("old.example", (2030, 12), false), ("new.example", (2030, 2), true), ("old.example", (2031, 1), true)]
    {
        let fresh = [issued(host, now), issued(host, now)];
        let bundle = object("ConfigMap", |rendering| json!({"caBundle": fresh[rendering - 1]["tls.crt"]}));
        let secret = object("Secret", |rendering| fresh[rendering - 1].clone());
        let seconds = date_time_ymd(now.0, now.1, 1).unix_timestamp();
        assert_eq!(needs_new_values(&secret, Some(&json!({"data": live})), Some(seconds)), now.0 == 2031);
        let sent = sent(&Bundle::default(), &[(secret, live.clone()), (bundle, Value::Null)]);
        let expected = if is_renewed { &fresh[0] } else { &live };
        assert_eq!((&sent[0].0, sent[0].1.loses_key), (expected, is_renewed), "{host} {now:?}");
        assert_eq!(sent[1].0["caBundle"], expected["tls.crt"]);
    }
}
