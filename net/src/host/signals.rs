//! Running under a service manager, or in a terminal.

use std::io;

use super::Host;

impl Host {
    /// Waits for SIGTERM or SIGINT, after which you [stop](Self::stop) the host. Meanwhile, each
    /// SIGHUP [reloads](Self::reload) its file. Where there are no such signals, it waits for Ctrl-C.
    ///
    /// From its first poll on, those signals no longer end the process by themselves.
    ///
    /// # Errors
    ///
    /// If the system does not let it handle them.
    pub async fn until_signal(&self) -> io::Result<()> {
        #[cfg(unix)]
        {
            use tokio::signal::unix::{SignalKind, signal};

            let mut terminate = signal(SignalKind::terminate())?;
            let mut interrupt = signal(SignalKind::interrupt())?;
            let mut hangup = signal(SignalKind::hangup())?;
            loop {
                tokio::select! {
                    _ = terminate.recv() => return Ok(()),
                    _ = interrupt.recv() => return Ok(()),
                    // A notice gives the outcome, and a bad file is no reason to stop.
                    _ = hangup.recv() => drop(self.reload()),
                }
            }
        }
        #[cfg(not(unix))]
        tokio::signal::ctrl_c().await
    }
}
