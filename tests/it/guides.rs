//! The commands of each guide run, and print what the guide says.

use regex::Regex;
use serde_json::json;

use crate::lock::sops::{KEY, RECIPIENT};
use crate::support::registry::Registry;
use crate::support::workspace::in_repository;
use crate::support::{Cluster, Workspace, programs};

const PUBLIC_REGISTRY: &str = "registry.k8s.io";

fn blocks(guide: &str, language: &str) -> String {
    let fenced = Regex::new(&format!("(?s)```{language}\n(.*?)```")).unwrap();
    fenced.captures_iter(guide).map(|block| block[1].to_owned()).collect()
}

#[test]
fn every_guide_runs_as_it_is_written() {
    let (work, elsewhere, cluster) = (Workspace::new(), Workspace::new(), Cluster::fresh(""));
    let (registry, mirror) = (Registry::new(&work), Registry::new(&elsewhere));
    for tag in ["3.9", "3.10"] {
        registry.push(&format!("pause:{tag}"), json!({"tag": tag}));
    }
    let local =
        |path: &std::path::Path| std::fs::read_to_string(path).unwrap().replace(PUBLIC_REGISTRY, &registry.host);
    for file in ["helmfile.yaml", "chart/Chart.yaml", "chart/values.yaml", "chart/templates/shop.yaml"] {
        let file = format!("examples/shop/{file}");
        work.write(&file, local(&in_repository(&file)));
    }
    let mut path = std::path::Path::new(programs::LOCKSTEP).parent().unwrap().as_os_str().to_owned();
    path.push(":");
    path.push(programs::with_helmfile());
    let guides =
        Vec::from_iter(in_repository("docs/guides").read_dir().unwrap().map(|file| local(&file.unwrap().path())));
    assert!(guides.len() >= 7);
    let follow = |guide: &str| {
        assert_eq!(guide.lines().nth(2), Some("```sh"), "{guide}");
        let shell =
            work.command("bash").args(["-euxo", "pipefail", "-c", &format!("exec 2>&1\n{}", blocks(guide, "sh"))]);
        let shell = shell.env("PATH", &path).env("MIRROR", &mirror.host).rehearsing_on(&cluster);
        let run = shell.env("SOPS_AGE_RECIPIENTS", RECIPIENT).env("SOPS_AGE_KEY", KEY).run().succeeds();
        let timeless = |text: &str| Regex::new(r"\d+\.\ds").unwrap().replace_all(text, "").into_owned();
        for line in blocks(guide, "text").lines() {
            assert!(timeless(&run.stdout).contains(&timeless(line)), "`{line}` is not in:\n{}", run.stdout);
        }
    };
    std::thread::scope(|scope| guides.iter().for_each(|guide| drop(scope.spawn(|| follow(guide)))));
}
