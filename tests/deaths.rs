//! The examples, while their processes are killed.
#![cfg(target_os = "linux")]

use std::fs;
use std::process::{Child, Command, Output, Stdio};
use std::time::Instant;

use rustix::process::{Pid, Signal, kill_process};

use crate::commands::{example, text};

/// How many runs must have lost a host before a test is done, and how many it may take.
const STRUCK_RUNS: usize = 12;
const MAX_RUNS: u64 = 200;

fn spawn(command: &mut Command) -> Child {
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn hosts_of(command: &Child) -> Vec<Pid> {
    let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", command.id()));
    let children = children.unwrap_or_default();
    children.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?)).collect()
}

fn kill(host: Pid) {
    // The command may have ended it just now.
    let _ = kill_process(host, Signal::KILL);
}

/// The hosts share the command's standard error, so this returns only when all of them have ended.
fn wait_for_all(command: Child) -> Output {
    command.wait_with_output().unwrap()
}

/// Kills `at_once` hosts, twice in a run, at moments spread over all that an undisturbed run takes.
fn assert_deaths_change_nothing(name: &str, arguments: &str, at_once: usize) {
    let (folder, mut command) = (tempfile::tempdir().unwrap(), example(name));
    command
        .arg("--json")
        .args(arguments.split(' '))
        .current_dir(&folder)
        .env("TMPDIR", folder.path());
    let (mut struck, mut most_deaths) = (0, 0);
    for seed in 0..MAX_RUNS {
        let started = Instant::now();
        let undisturbed = wait_for_all(spawn(&mut command));
        assert_eq!((undisturbed.status.code(), text(&undisturbed.stderr)), (Some(0), ""));
        let (length, mut random) = (started.elapsed(), fastrand::Rng::with_seed(seed));

        let run = spawn(&mut command);
        for _ in 0..2 {
            std::thread::sleep(length.mul_f64(random.f64()));
            random.choose_multiple(hosts_of(&run), at_once).into_iter().for_each(kill);
        }
        let Output { status, stdout, stderr } = wait_for_all(run);
        assert!(status.success(), "seed {seed}: {}", text(&stderr));
        assert_eq!(text(&stdout), text(&undisturbed.stdout), "seed {seed}");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0, "a file is left");

        let warning = "has died (signal: 9 (SIGKILL)), and is started again";
        let deaths = text(&stderr).matches(warning).count();
        (struck, most_deaths) = (struck + usize::from(deaths > 0), most_deaths.max(deaths));
        if struck >= STRUCK_RUNS && most_deaths == 2 * at_once {
            return;
        }
    }
    panic!("only {struck} runs lost a host, and none more than {most_deaths}");
}

const WEATHER: &str = "--why 2024-05-06 --retract valley/42 --retract hill --retract harbour/2";
const ROUTES: &str = "--why valley --retract mill/bridge --retract ferry --retract forest/summit";

#[test]
fn the_weather_is_the_same_when_a_host_dies() {
    assert_deaths_change_nothing("weather", WEATHER, 1);
}

#[test]
fn the_weather_is_the_same_when_all_hosts_die_at_once() {
    assert_deaths_change_nothing("weather", WEATHER, 3);
}

#[test]
fn the_routes_are_the_same_when_two_hosts_die_at_once() {
    assert_deaths_change_nothing("routes", &format!("{ROUTES} --hosts 5"), 2);
}

#[test]
fn the_routes_are_the_same_when_the_only_host_dies() {
    assert_deaths_change_nothing("routes", &format!("{ROUTES} --hosts 1"), 1);
}

#[test]
fn the_command_gives_up_on_a_host_that_keeps_dying() {
    let mut run = spawn(example("routes").args(["--hosts", "32"]));
    while run.try_wait().unwrap().is_none() {
        hosts_of(&run).into_iter().for_each(kill);
    }
    let Output { status, stdout, stderr } = wait_for_all(run);
    assert_eq!((status.code(), text(&stdout)), (Some(1), ""));
    let last = text(&stderr).lines().last().unwrap();
    assert!(last.starts_with("error: host host-") && last.contains("has died 6 times"), "{last}");
}

#[test]
fn no_host_outlives_a_command_that_is_killed() {
    let mut run = spawn(example("routes").args(["--hosts", "32"]));
    while hosts_of(&run).len() < 4 {
        assert!(run.try_wait().unwrap().is_none(), "it ended before its hosts were seen");
    }
    run.kill().unwrap();
    assert_eq!(wait_for_all(run).status.code(), None);
}
