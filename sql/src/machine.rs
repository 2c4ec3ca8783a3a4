//! What the operating system says of this process.

use std::{env, fs};

/// The memory that this process may use: its control group's, or the machine's, or else a guess.
pub(crate) fn memory() -> usize {
    let read = |path| fs::read_to_string(path).ok();
    let group = read("/sys/fs/cgroup/memory.max").and_then(|bytes| bytes.trim().parse().ok());
    let machine = read("/proc/meminfo")
        .and_then(|info| info.split_whitespace().nth(1)?.parse::<usize>().ok());
    group
        .into_iter()
        .chain(machine.map(|kibibytes| kibibytes << 10))
        .min()
        .unwrap_or(u32::MAX as usize)
}

/// The name that the user has logged in with.
pub(crate) fn user() -> String {
    let named = ["USER", "LOGNAME", "USERNAME"]
        .iter()
        .find_map(|name| env::var(name).ok().filter(|name| !name.is_empty()));
    named.or_else(by_id).unwrap_or_else(|| "unknown".to_owned())
}

fn by_id() -> Option<String> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let id =
        status.lines().find_map(|line| line.strip_prefix("Uid:"))?.split_whitespace().next()?;
    let accounts = fs::read_to_string("/etc/passwd").unwrap_or_default();
    let account = accounts.lines().find(|line| line.split(':').nth(2) == Some(id));
    Some(
        account
            .and_then(|line| line.split(':').next())
            .map_or_else(|| format!("uid {id}"), str::to_owned),
    )
}
