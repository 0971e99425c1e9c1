//! The seeded defects, and the three kinds of seam through which they reach correct code.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use parking_lot::MutexGuard;

macro_rules! defects {
    ($($variant:ident $name:literal $summary:literal,)*) => {
        /// A fault that the server can be told to have.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Defect {
            $(#[doc = $summary] $variant,)*
        }

        impl Defect {
            /// Every defect, in the order of the manual.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The name that `--defect` takes.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// What goes wrong, in one line.
            pub fn summary(self) -> &'static str {
                match self { $(Self::$variant => $summary,)* }
            }
        }
    };
}

defects! {
    OriginUnchecked "origin-unchecked" "Host is checked, but any Origin is accepted",
    InstancesMerged "instances-merged" "Two instances of one client are one actor",
    TokenOutlivesActor "token-outlives-actor" "An ended actor's token still works",
    WorkspacesShared "workspaces-shared" "A design of another workspace can be reached by its id",
    SilentWritesSwitch "silent-writes-switch" "The writes switch changes the tool list unannounced",
    NamesOnlyHash "names-only-hash" "The state probe hashes tool names, not whole contracts",
    EmptyWhileLoading "empty-while-loading" "The part library looks empty while it loads",
    SummaryOnlyText "summary-only-text" "A result's text holds only its summary",
    WriteMarkedReadOnly "write-marked-read-only" "Tools that pin or focus a design claim to be read-only",
    StaleApprovalApplies "stale-approval-applies" "A stale proposal to edit a board is applied",
    StaleDeletionApplies "stale-deletion-applies" "A stale proposal to delete a design is applied",
    RepeatAppliesAgain "repeat-applies-again" "A repeated action_id is applied again",
    ParallelRepeatsLandTwice "parallel-repeats-land-twice" "Repeats that arrive together all land",
    ConflictAppliesPayload "conflict-applies-payload" "An action_id reused with another payload applies it",
    ActionIdsShared "action-ids-shared" "One actor's action_id answers for another's",
    SpentIdReusable "spent-id-reusable" "A rejected or failed action_id can be used again",
    ProposalsShared "proposals-shared" "An actor can read, list and await another's proposals",
    UndoAnyonesChange "undo-anyones-change" "An actor can undo and redo another's change",
    AllowanceShared "allowance-shared" "One actor's allowance covers every actor",
    DryRunWrites "dry-run-writes" "A dry run is applied",
    AckBeforeCommit "ack-before-commit" "Writes are acknowledged at once but committed at shutdown",
    RefusedForkStays "refused-fork-stays" "A fork that is over the budget is refused, but stored",
    StaleDesignList "stale-design-list" "The list of designs is cached, and a rename does not renew it",
    OldNameReturns "old-name-returns" "An edit brings back the name that a design had before its rename",
    RenameHitsAll "rename-hits-all" "A rename gives every design of the workspace that name",
    OldDataIgnored "old-data-ignored" "The database has another file name than in earlier releases",
    RouteSkipsDrc "route-skips-drc" "pcb_route commits copper that breaks a rule",
    SuppressedCountsAsClean "suppressed-counts-as-clean" "A board with suppressed violations is called clean",
    ImportEscapesFolder "import-escapes-folder" "An import follows links and .. out of the boards folder",
    ReplyReopensThread "reply-reopens-thread" "A late reply overwrites the operator's resolve",
    BudgetRace "budget-race" "Parallel forks and delegations exceed the budget",
    DelegateFansOut "delegate-fans-out" "A delegated actor can fork and delegate",
    ReservedPrefixCase "reserved-prefix-case" "A reserved name prefix is only refused in lower case",
    NullClearsField "null-clears-field" "A null in fieldsStrict clears the field",
    UsedComponentDeleted "used-component-deleted" "A component that a design uses can be deleted",
    OrderRetried "order-retried" "A failed order is sent to the supplier again",
    StdoutNoise "stdout-noise" "A log line is printed on stdout",
    BridgeHangs "bridge-hangs" "The bridge holds calls until the server is up",
    BridgeResendsWrite "bridge-resends-write" "The bridge repeats a write whose reply was lost",
    ChallengeMissing "challenge-missing" "A 401 has no WWW-Authenticate header",
    MetadataOtherResource "metadata-other-resource" "The OAuth metadata names another path as the resource",
    TokenUnchecked "token-unchecked" "Any bearer token is accepted",
    TokenGets500 "token-gets-500" "A bad token is answered with status 500",
    TokenSignatureUnchecked "token-signature-unchecked" "A token is decoded, and not verified",
    TokenExpiryUnchecked "token-expiry-unchecked" "An expired token is accepted",
    TokenIssuerUnchecked "token-issuer-unchecked" "A token that names another issuer is accepted",
    TokenAudienceUnchecked "token-audience-unchecked" "A token for another service is accepted",
    TokenInQuery "token-in-query" "A token in the URL is accepted",
    TokenLogged "token-logged" "Each request's token is printed",
    SessionSkipsToken "session-skips-token" "A request with a live session id needs no token",
    SessionAnyUser "session-any-user" "A session opens to any user's token",
    SessionBoundToToken "session-bound-to-token" "A session is refused to its user's next token",
    ScopeUnchecked "scope-unchecked" "A token with no scope may do anything",
    ScopeGets401 "scope-gets-401" "Too little scope is answered with status 401",
    ScopeUnexplained "scope-unexplained" "A 403 does not say insufficient_scope",
    ScopeMisnamed "scope-misnamed" "A 403 names a scope that is not enough",
    TaskAnyUser "task-any-user" "A task can be read and cancelled by any user",
    StateAnyUser "state-any-user" "A requestState works for any user",
    TaskRevived "task-revived" "A cancelled task goes on, and is completed",
    AppMissing "app-missing" "The board's app is not at the URI that its tool names",
    AppPlainHtml "app-plain-html" "The board's app has the type text/html",
}

impl Defect {
    /// Whether it shows only where the server has an issuer.
    pub fn needs_issuer(self) -> bool {
        (Self::ChallengeMissing as u32..=Self::StateAnyUser as u32).contains(&(self as u32))
    }
}

impl fmt::Display for Defect {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

/// A name that no defect has. Its message lists the choices.
#[derive(Debug, thiserror::Error)]
#[error("no defect is called {0:?}; the choices are {choices}", choices = names(Defect::ALL, ", "))]
pub struct UnknownDefect(String);

impl FromStr for Defect {
    type Err = UnknownDefect;

    fn from_str(name: &str) -> Result<Self, UnknownDefect> {
        let known = Self::ALL.iter().find(|defect| defect.name() == name);
        known.copied().ok_or_else(|| UnknownDefect(name.to_owned()))
    }
}

pub(crate) fn names(defects: &[Defect], separator: &str) -> String {
    let names: Vec<_> = defects.iter().map(|defect| defect.name()).collect();
    names.join(separator)
}

/// Wide enough for racing requests to meet in it on a loaded machine.
const RACE_WINDOW: Duration = Duration::from_millis(30);

/// The defects that are switched on.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Defects(u128);

impl Defects {
    pub fn new(defects: &[Defect]) -> Self {
        Self(defects.iter().fold(0, |set, &one| set | 1 << one as u32))
    }

    pub fn has(self, defect: Defect) -> bool {
        self.0 & 1 << defect as u32 != 0
    }

    /// The verdict of a guard, which the defect overlooks.
    pub fn guard<E>(self, defect: Defect, verdict: Result<(), E>) -> Result<(), E> {
        if self.has(defect) { Ok(()) } else { verdict }
    }

    /// The right value, for which the defect has a wrong one.
    pub fn unless<T>(self, defect: Defect, right: T, wrong: T) -> T {
        if self.has(defect) { wrong } else { right }
    }

    /// Whether some defect lets one action id be used twice, which the database would refuse.
    pub fn reuses_action_ids(self) -> bool {
        use Defect::{ConflictAppliesPayload, ParallelRepeatsLandTwice, RepeatAppliesAgain, SpentIdReusable};
        let reusing = [RepeatAppliesAgain, ParallelRepeatsLandTwice, ConflictAppliesPayload, SpentIdReusable];
        reusing.into_iter().any(|defect| self.has(defect))
    }

    /// A place where a lock must stay held, and where the defect lets others in.
    pub fn hold<T>(self, defect: Defect, lock: &mut MutexGuard<'_, T>) {
        if self.has(defect) {
            MutexGuard::unlocked(lock, || std::thread::sleep(RACE_WINDOW));
        }
    }
}
