//! Asking the process that has a folder open, through a socket in that folder.
//!
//! Only who may write the folder's files can connect, so a caller is taken at its word for who it is. Each
//! connection carries one request. The owner greets first: a caller that gets no greeting has asked nothing,
//! and may try again, or open the folder itself.

#[cfg(not(unix))]
pub(crate) use self::elsewhere::{Listener, call};
#[cfg(unix)]
pub(crate) use self::unix::{Listener, call};

#[cfg(unix)]
mod unix {
    use std::fs::{self, File};
    use std::io::{self, Read, Write};
    use std::net::Shutdown;
    use std::os::fd::AsRawFd;
    use std::os::unix::net::{UnixListener, UnixStream};
    use std::path::{Path, PathBuf};
    use std::sync::Arc;
    use std::sync::atomic::{AtomicBool, Ordering};
    use std::thread::{self, JoinHandle};
    use std::time::Duration;

    use crate::engine::{Engine, Owner};
    use crate::request::{self, Context, Request, Response};
    use crate::{Error, Result};

    const FILE: &str = "socket";
    const MAX_REQUEST: u64 = 64 << 20;

    /// How long a caller may keep the owner waiting, and the owner its greeting.
    const PATIENCE: Duration = Duration::from_secs(20);

    /// Dropping it waits for the requests that are being answered.
    pub(crate) struct Listener {
        folder: PathBuf,
        is_closing: Arc<AtomicBool>,
        thread: Option<JoinHandle<()>>,
    }

    impl Listener {
        /// The folder must be locked.
        pub fn start(folder: &Path, engine: Arc<Engine>) -> io::Result<Self> {
            let _ = fs::remove_file(folder.join(FILE));
            let (listener, is_closing) =
                (at(folder, UnixListener::bind)?, Arc::<AtomicBool>::default());
            let closing = Arc::clone(&is_closing);
            let listen = move || {
                thread::scope(|scope| {
                    for stream in listener
                        .incoming()
                        .take_while(|_| !closing.load(Ordering::Acquire))
                        .flatten()
                    {
                        // With no thread there is no greeting.
                        let _ =
                            thread::Builder::new().spawn_scoped(scope, || answer(stream, &engine));
                    }
                });
            };
            let thread =
                thread::Builder::new().name("propnet kv callers".to_owned()).spawn(listen)?;
            Ok(Self { folder: folder.to_owned(), is_closing, thread: Some(thread) })
        }
    }

    impl Drop for Listener {
        fn drop(&mut self) {
            self.is_closing.store(true, Ordering::Release);
            let is_woken = at(&self.folder, UnixStream::connect).is_ok();
            let _ = fs::remove_file(self.folder.join(FILE));
            self.thread.take().filter(|_| is_woken).map(JoinHandle::join);
        }
    }

    fn answer(mut stream: UnixStream, engine: &Engine) -> io::Result<()> {
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        stream.write_all(b"\n")?;
        let mut bytes = Vec::new();
        (&stream).take(MAX_REQUEST).read_to_end(&mut bytes)?;
        let answer = request::decode(&bytes).and_then(|(context, request): (Context, Request)| {
            engine.handle(&Owner(context.accessor.clone().unwrap_or_default()), &context, request)
        });
        stream.write_all(&request::encode(&answer))
    }

    /// Gives `None` if no process has taken the request.
    pub(crate) fn call(
        folder: &Path,
        context: &Context,
        request: &Request,
    ) -> Option<Result<Response>> {
        let mut stream = at(folder, UnixStream::connect).ok()?;
        stream.set_read_timeout(Some(PATIENCE)).ok()?;
        match stream.read_exact(&mut [0]) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                let cause =
                    "the process that has the store open does not answer; it may be suspended";
                return Some(Err(Error::Unavailable(format!("{}: {cause}", folder.display()))));
            }
            greeted => greeted.and_then(|()| stream.set_read_timeout(None)).ok()?,
        }
        let mut bytes = Vec::new();
        let asked = stream
            .write_all(&request::encode(&(context, request)))
            .and_then(|()| stream.shutdown(Shutdown::Write))
            .and_then(|()| stream.read_to_end(&mut bytes));
        Some(match asked {
            Ok(1..) => request::decode(&bytes).flatten(),
            _ => Err(Error::Unavailable(format!(
                "{}: the process that had the store open ended before it answered",
                folder.display()
            ))),
        })
    }

    /// A socket's path may have about a hundred bytes. On Linux, a longer one goes by the open folder.
    fn at<T>(folder: &Path, open: fn(PathBuf) -> io::Result<T>) -> io::Result<T> {
        match open(folder.join(FILE)) {
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => {
                let folder = File::open(folder)?;
                open(format!("/proc/self/fd/{}/{FILE}", folder.as_raw_fd()).into())
            }
            opened => opened,
        }
    }
}

/// With no sockets, a caller waits for the folder.
#[cfg(not(unix))]
mod elsewhere {
    use std::io;
    use std::path::Path;
    use std::sync::Arc;

    use crate::Result;
    use crate::engine::Engine;
    use crate::request::{Context, Request, Response};

    pub(crate) struct Listener;

    impl Listener {
        pub fn start(_: &Path, _: Arc<Engine>) -> io::Result<Self> {
            Ok(Self)
        }
    }

    pub(crate) fn call(_: &Path, _: &Context, _: &Request) -> Option<Result<Response>> {
        None
    }
}
