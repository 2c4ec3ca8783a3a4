//! Who may do what.

use std::sync::Arc;

use propnet_runtime::hooks::{Flow, Permit, Right};

/// What each host may do. Give the same to every host, with [`Host::bind_with`](crate::Host::bind_with).
///
/// ```
/// use propnet_net::{Grants, Right};
///
/// let grants = Grants::none()
///     .allow("jfk", [Right::Read, Right::Write], ["*", "*#provenance", "*#identity"])
///     .allow("jfk", [Right::Tell], ["noaa/JFK"])
///     .allow("dashboard", [Right::Read], ["low"])
///     .allow("auditor", [Right::Read], ["*#provenance"])
///     .allow("auditor", [Right::Retract], ["noaa"]);
/// assert!(!grants.allows("auditor", Right::Read, "low"));
/// assert!(grants.allows("auditor", Right::Retract, "noaa/JFK/11769"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Grants {
    /// `None` allows everything.
    rules: Option<Arc<Vec<Rule>>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Rule {
    host: String,
    right: Right,
    pattern: String,
}

impl Grants {
    /// Every host of the authority may do everything.
    pub fn all() -> Self {
        Self { rules: None }
    }

    /// No host may do anything that it is not [allowed](Self::allow).
    pub fn none() -> Self {
        Self { rules: Some(Arc::default()) }
    }

    /// Gives a host, or with `*` every host, some rights.
    ///
    /// To read and write, a pattern is a cell's name, `*` for all names with no `#`, or `*#part` for
    /// that part of every cell. To tell and retract, it is a source or a prefix, or `*`. To
    /// admit, it is a host's name, or `*`.
    pub fn allow<'a>(
        mut self,
        host: &str,
        rights: impl IntoIterator<Item = Right>,
        patterns: impl IntoIterator<Item = &'a str> + Clone,
    ) -> Self {
        if let Some(rules) = self.rules.as_mut().map(Arc::make_mut) {
            for right in rights {
                let rule = |pattern: &str| Rule {
                    host: host.to_owned(),
                    right,
                    pattern: pattern.to_owned(),
                };
                rules.extend(patterns.clone().into_iter().map(rule));
            }
        }
        self
    }

    /// Whether a host has a right, for the cell, source or host with this name.
    pub fn allows(&self, host: &str, right: Right, name: &str) -> bool {
        let applies = |rule: &Rule| {
            rule.right == right && ["*", host].contains(&&*rule.host) && rule.covers(name)
        };
        self.rules.as_ref().is_none_or(|rules| rules.iter().any(applies))
    }

    /// What of a cell may go from one host to another. A name that starts with `#` is the network's
    /// own, and always does.
    pub(crate) fn flow(&self, from: &str, to: &str, cell: &str, companion: Option<&str>) -> Flow {
        let passes =
            |name| self.allows(from, Right::Write, name) && self.allows(to, Right::Read, name);
        match (cell.starts_with('#') || passes(cell), companion.is_some_and(passes)) {
            (false, _) => Flow::Nothing,
            (true, false) => Flow::Values,
            (true, true) => Flow::WithStamps,
        }
    }

    pub(crate) fn of(&self, host: &str) -> HostGrants {
        HostGrants { grants: self.clone(), host: host.to_owned() }
    }
}

impl Rule {
    fn covers(&self, name: &str) -> bool {
        match (self.right, self.pattern.strip_prefix('*')) {
            (Right::Read | Right::Write, Some(part)) => {
                name.find('#').map_or("", |at| &name[at..]) == part
            }
            (Right::Read | Right::Write, None) => name == self.pattern,
            (_, Some("")) => true,
            _ => name
                .strip_prefix(&self.pattern)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/')),
        }
    }
}

pub(crate) struct HostGrants {
    grants: Grants,
    host: String,
}

impl Permit for HostGrants {
    fn holder(&self) -> &str {
        &self.host
    }

    fn allows(&self, right: Right, name: &str) -> bool {
        self.grants.allows(&self.host, right, name)
    }
}
