//! The examples of incidents 1 and 3 fail as their READMEs show, and then install.

use crate::support::workspace::in_repository;
use crate::support::{Cluster, Run, Workspace};

/// Runs each command of the README, which must say what the README quotes. Returns the exit codes.
fn follow(example: &str, cluster: &Cluster) -> Vec<i32> {
    let folder = in_repository(&format!("examples/{example}"));
    let readme = std::fs::read_to_string(folder.join("README.md")).unwrap();
    let run = |part: &str| {
        let mut lines = part.lines().take_while(|line| *line != "```");
        let words = lines.next().unwrap().replace("--sandbox", "");
        let run = Workspace::new().lockstep(&words).dir(&folder).rehearsing_on(cluster).run();
        if run.code != 0 {
            assert_eq!(cluster.audit().writes(), []);
        }
        lines.fold(run, Run::stderr_has).code
    };
    readme.split("$ lockstep ").skip(1).map(run).collect()
}

#[test]
fn incident_1() {
    assert_eq!(follow("incident-1-missing-api", &Cluster::shared()), [3, 0]);
}

#[test]
fn incident_3() {
    assert_eq!(follow("incident-3-service-port", &Cluster::shared()), [3, 0, 0]);
}
