use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::*;
use crate::diagnostic::Place;
use crate::manifest::{Id, Object};

fn location() -> InventoryRef {
    InventoryRef::new("sample", "kube-system").unwrap()
}

#[test]
fn fifty_thousand_objects_fit_in_config_maps_and_read_back() {
    let entry = |number: usize| {
        let random = |salt: &str| Hash::of(format!("{salt}{number}").as_bytes());
        let fields = json!({"f:data": {format!("f:{}", random("key").as_str()): {}}}).to_string();
        let entry = Entry {
            bundle: "big".into(),
            state: State::Applied,
            uid: Some(Uid::of(&json!({"metadata": {"uid": random("uid")}}))),
            hash: Some(random("hash")),
            fields: Some(fields),
            ..Entry::default()
        };
        (Id::core("ConfigMap", &format!("team-{}", number % 20_000), &format!("settings-{number}")), entry)
    };
    let inventory = Inventory { objects: (0..50_000).map(entry).collect(), ..Inventory::default() };
    let (parent, parts) = encode(&location(), &inventory);
    assert!(parts.len() > 1);
    assert!(parts.iter().chain([&parent]).all(|part| part["binaryData"].to_string().len() < 1 << 20));
    assert!(parent["metadata"]["annotations"].to_string().len() < 256 << 10);
    assert!(decode(&location(), &parent, &parts).unwrap() == inventory);
    assert!(decode(&location(), &parent, &parts[1..]).unwrap_err().findings[0].message.contains("damaged"));
}

#[test]
fn a_newer_format_and_a_stranger_of_the_same_name_are_refused() {
    let (mut parent, _) = encode(&location(), &Inventory::default());
    parent["data"]["format"] = "2".into();
    assert_eq!(decode(&location(), &parent, &[]).unwrap_err().findings[0].hint.as_deref(), Some("upgrade lockstep"));
    parent["metadata"]["labels"] = json!({});
    assert!(decode(&location(), &parent, &[]).unwrap_err().findings[0].message.contains("not this stack's inventory"));
}

/// The sample must never be edited: clusters hold inventories like it.
#[test]
fn format_1_opens_whole() {
    let parent: Value = serde_json::from_str(include_str!("../../tests/formats/inventory-1.configmap.json")).unwrap();
    let content: Value = serde_json::from_str(include_str!("../../tests/formats/inventory-1.json")).unwrap();
    assert_eq!(serde_json::to_value(decode(&location(), &parent, &[]).unwrap()).unwrap(), content);
}

#[test]
fn the_keys_that_were_added_to_format_1_open_whole() {
    for sample in [
        include_str!("../../tests/formats/inventory-1-patched.json"),
        include_str!("../../tests/formats/inventory-1-described.json"),
        include_str!("../../tests/formats/inventory-1-appended.json"),
    ] {
        let content: Value = serde_json::from_str(sample).unwrap();
        let (parent, _) = encode(&location(), &serde_json::from_value(content.clone()).unwrap());
        assert_eq!(json!(decode(&location(), &parent, &[]).unwrap()), content);
    }
}

#[test]
fn a_large_rendering_is_stored_in_parts_and_any_damage_shows() {
    let map = |number: usize| {
        let noise = String::from_iter(
            (0..2000).map(|line| Hash::of(format!("{number} {line}").as_bytes()).as_str().to_owned()),
        );
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": format!("m{number}")}, "data": {"a": noise}});
        Object::new(map, Place::line("maps.yaml", number)).unwrap()
    };
    let rendering = Rendering { objects: (0..30).map(map).collect(), hooks: vec![map(30)], ..Rendering::default() };
    let (reference, parts) = rendering.encode(&location(), &[1; 16]);
    let parts = Vec::from_iter(&parts);
    assert!(parts.len() > 1 && parts.iter().all(|part| part["data"].to_string().len() < 1 << 20));
    assert!(Rendering::decode(&reference, &parts).unwrap().has_same_content(&rendering));
    assert_eq!(Rendering::decode(&reference, &parts[1..]).err(), Some("it is damaged"));
    assert_ne!(rendering.encode(&location(), &[2; 16]).0, reference);
}

/// The sample must never be edited: clusters hold renderings like it.
#[test]
fn a_rendering_of_format_1_opens_whole() {
    let sample: Value = serde_json::from_str(include_str!("../../tests/formats/rendering-1.json")).unwrap();
    let reference: RenderingRef = serde_json::from_value(sample["reference"].clone()).unwrap();
    assert_eq!(reference.ids(&location()).next().unwrap().name, sample["secret"]["metadata"]["name"]);
    let (_, parts) = Rendering::decode(&reference, &[&sample["secret"]]).unwrap().encode(&location(), &[0; 16]);
    let packed = BASE64_STANDARD.decode(parts[0]["data"]["rendering.json.gz"].as_str().unwrap()).unwrap();
    let content: Value = serde_json::from_reader(flate2::read::GzDecoder::new(&packed[..])).unwrap();
    // A chart's notes are rendered when they are shown, so a stored copy is not read.
    let mut expected = sample["content"].clone();
    expected.as_object_mut().unwrap().remove("notes");
    assert_eq!(content, expected);
}

#[test]
fn an_inventory_lasts_while_a_post_delete_hook_is_still_to_run() {
    let sample = include_str!("../../tests/formats/inventory-1-leaving.json");
    let mut inventory: Inventory = serde_json::from_str(sample).unwrap();
    assert_eq!(inventory.rendering_refs().len(), 1);
    inventory.forget_rendering(|bundle| bundle == "shop");
    assert!(inventory.is_empty());
}

/// The samples must never be edited.
#[test]
fn revisions_and_the_settings_of_a_stored_bundle_open_whole() {
    let sample: Value = serde_json::from_str(include_str!("../../tests/formats/inventory-1-revisions.json")).unwrap();
    let inventory: Inventory = serde_json::from_value(sample.clone()).unwrap();
    assert_eq!((json!(inventory), inventory.rendering_refs().len()), (sample, 2));
    let sample: Value = serde_json::from_str(include_str!("../../tests/formats/rendering-1-bundle.json")).unwrap();
    assert_eq!(json!(serde_json::from_value::<crate::stack::Bundle>(sample.clone()).unwrap()), sample);
}
