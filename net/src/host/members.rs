//! Leaving, and shutting others out.

use propnet_runtime::hooks::{self, Denied, Permit, Right};
use propnet_runtime::{Outstanding, StoreError};

use super::Host;
use crate::driver::Driver;
use crate::identity::{IdentityError, check_name};
use crate::protocol::{Member, Standing};

/// A name was not shut out, or not admitted.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AdmitError {
    /// It takes the right to [admit](Right::Admit) that name.
    #[error(transparent)]
    Denied(#[from] Denied),
    /// No host can have that name.
    #[error(transparent)]
    Name(#[from] IdentityError),
    /// It is the name of the host or of its caller, who could not undo it.
    #[error("{0} cannot be shut out by or through itself; ask another host, or as another name")]
    Itself(String),
}

/// A host has closed, but has not left in good order.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LeaveError {
    /// It had no link, so the others still wait for it.
    #[error(
        "no other host was in reach to hear it; start this one and leave again, or shut it out"
    )]
    Alone,
    /// The hosts in reach did not settle in time, so they may lack something of this one's.
    #[error("the hosts did not settle, so some may lack this one's writes or wait for it: {0}")]
    Unsettled(Outstanding),
    /// The network's store has failed.
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Host {
    /// The other hosts that it knows of, by name.
    pub fn members(&self) -> Vec<Member> {
        self.driver.with_node(|node| node.members())
    }

    /// Leaves for good: settles with the hosts in reach, tells them that nothing is to wait for
    /// this host any more, and [stops](Self::stop). They pass that on to those out of reach. It is a
    /// member again if it is ever started and linked again.
    ///
    /// # Errors
    ///
    /// See [`LeaveError`]. The host is closed all the same.
    pub async fn leave(self) -> Result<(), LeaveError> {
        // Hosts that are merely out of reach get it all from those that are not.
        let is_unsettled =
            |left: &Outstanding| !left.busy.is_empty() || left.out_of_reach.is_empty();
        let handover = hooks::settle_reachable(&self.driver.network).await.filter(is_unsettled);
        self.driver.with_node(|node| node.leave());
        let members = self.members();
        let is_alone = members.iter().all(|member| !member.linked)
            && members.iter().any(|member| member.standing == Standing::Member);
        let farewell = self.driver.flush().await.filter(is_unsettled);
        self.close_and_save().await?;
        match handover.or(farewell) {
            _ if is_alone => Err(LeaveError::Alone),
            Some(outstanding) => Err(LeaveError::Unsettled(outstanding)),
            None => Ok(()),
        }
    }

    /// Has every host end its links to a name and refuse it from now on, as a host and as a caller.
    /// Neither `settle` nor a retraction waits for it any more. What it has told stays, unless that
    /// is retracted.
    ///
    /// The hosts in reach have heard once the network has settled; the others hear when they link.
    ///
    /// # Errors
    ///
    /// See [`AdmitError`].
    pub fn shut_out(&self, name: &str) -> Result<(), AdmitError> {
        Verdict::ShutOut.give(&self.driver, &self.driver.grants().of(self.name()), name)
    }

    /// Undoes [`shut_out`](Self::shut_out).
    ///
    /// # Errors
    ///
    /// See [`AdmitError`].
    pub fn admit(&self, name: &str) -> Result<(), AdmitError> {
        Verdict::Admit.give(&self.driver, &self.driver.grants().of(self.name()), name)
    }
}

/// What a host, or its caller, decides about a name.
#[derive(Clone, Copy)]
pub(crate) enum Verdict {
    ShutOut,
    Admit,
}

impl Verdict {
    pub fn give(self, driver: &Driver, by: &impl Permit, name: &str) -> Result<(), AdmitError> {
        check_name(name)?;
        by.check(Right::Admit, name)?;
        match self {
            Self::ShutOut if [&driver.name, by.holder()].contains(&name) => {
                return Err(AdmitError::Itself(name.to_owned()));
            }
            Self::ShutOut => {
                tracing::warn!("{} shuts out {name}", by.holder());
                driver.with_node(|node| node.shut_out(name));
            }
            Self::Admit => {
                tracing::info!("{} admits {name}", by.holder());
                driver.with_node(|node| node.admit(name));
            }
        }
        Ok(())
    }
}
