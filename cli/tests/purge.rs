//! `propnet purge`, down to the bytes in the hosts' files.

use std::fs;

use propnet::Wait;
use propnet::lattice::Min;

use crate::Deployment;

const DAY: &str = "a day that only one source knows of";
const DEGREES: f64 = -98.765_432_1;

/// Hosts that have saved a secret reading, and the id of its retraction.
fn with_a_retracted_secret() -> (Deployment, String) {
    let deployment = Deployment::start();
    let (bergen, reading) = (&deployment.hosts[1].0, deployment.readings.at((DAY.into(), 0)));
    bergen.source("noaa/secret").tell(reading, Min(DEGREES)).unwrap();
    bergen.settle().wait().unwrap();
    assert_eq!(secrets_on_disk(&deployment), [[true; 2]; 2]);
    deployment.printed("admin", "retract noaa/secret");
    let id = deployment.hosts[0].0.rulings()[0].id();
    (deployment, id)
}

/// For oslo and bergen, whether any of its files has the secret's key, and its value.
fn secrets_on_disk(deployment: &Deployment) -> [[bool; 2]; 2] {
    ["oslo", "bergen"].map(|host| {
        let files = fs::read_dir(deployment.folder.path().join("data").join(host)).unwrap();
        let bytes = Vec::from_iter(files.flat_map(|file| fs::read(file.unwrap().path()).unwrap()));
        [DAY.as_bytes(), &DEGREES.to_be_bytes()]
            .map(|secret| bytes.windows(secret.len()).any(|window| window == secret))
    })
}

#[test]
fn a_purge_takes_a_grant_of_its_own_erases_the_bytes_on_every_host_and_is_final() {
    let (deployment, id) = with_a_retracted_secret();
    assert_eq!(deployment.run("editor", &format!("purge {id}")).0, 3);
    assert_eq!(secrets_on_disk(&deployment)[1], [true; 2], "a restore would need them");

    assert!(deployment.printed("admin", &format!("purge {id}")).contains(&id));
    assert_eq!(secrets_on_disk(&deployment), [[false; 2]; 2]);
    assert_eq!(deployment.lows(), [Some(Min(-10.5)); 2]);
    let rulings = deployment.printed("admin", "--format csv rulings");
    assert!(rulings.contains(",purge,noaa/secret,admin,"), "{rulings}");

    let (status, _, error) = deployment.run("admin", &format!("restore {id}"));
    assert!(status == 1 && error.contains("has been purged, which is final"), "{error}");
}

#[test]
fn a_host_that_is_away_is_named_and_erases_the_bytes_once_it_is_back() {
    let (mut deployment, id) = with_a_retracted_secret();
    deployment.runtime.block_on(deployment.hosts.remove(1).1.stop()).unwrap();
    let (status, _, warning) = deployment.run("admin", &format!("purge {id}"));
    assert!(status == 0 && warning.contains("pending") && warning.contains("bergen"), "{warning}");
    assert_eq!(secrets_on_disk(&deployment), [[false; 2], [true; 2]]);

    deployment.add("bergen").settle().wait().unwrap();
    assert_eq!(secrets_on_disk(&deployment), [[false; 2]; 2]);
    assert_eq!(deployment.lows(), [Some(Min(-10.5)); 2]);
}

#[test]
fn a_host_that_is_shut_out_is_named_as_not_erased() {
    let (deployment, id) = with_a_retracted_secret();
    deployment.printed("admin", "shut-out bergen");
    let (status, _, warning) = deployment.run("admin", &format!("purge {id}"));
    assert!(status == 0 && warning.contains("bergen has left or is shut out"), "{warning}");
    assert_eq!(secrets_on_disk(&deployment), [[false; 2], [true; 2]]);
}

#[test]
fn a_retraction_that_has_been_undone_cannot_be_purged() {
    let (deployment, id) = with_a_retracted_secret();
    deployment.printed("admin", &format!("restore {id}"));
    let (status, _, error) = deployment.run("admin", &format!("purge {id}"));
    assert!(status == 1 && error.contains("is not retracted"), "{error}");
    assert_eq!(secrets_on_disk(&deployment), [[true; 2]; 2]);
}
