//! What `who-can` answers. Each of its three questions gives lists of grants.

use audit::rbac::query::{self, Holder, Route};
use schemars::JsonSchema;
use serde::Serialize;

use super::wire::Object;
use crate::json::{NotChecked, Wire};
use crate::markdown;
use crate::text::{self, BAD, FAINT, GOOD, PLAIN, STRONG};

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Answer {
    /// With both a subject and a verb, whether it may; otherwise null.
    allowed: Option<bool>,
    /// Who holds the permission, what the subject holds, or with `--diff`, what the change grants.
    grants: Vec<Grant>,
    /// With `--diff`, what the change takes away.
    revoked: Vec<Grant>,
    not_checked: Vec<NotChecked>,
    #[serde(skip)]
    title: String,
    #[serde(skip)]
    form: Form,
}

#[derive(Debug, Default, PartialEq)]
enum Form {
    #[default]
    Holders,
    Access,
    Diff,
}

impl Wire for Answer {
    const NAME: &'static str = "who-can";
}

#[derive(Debug, Serialize, JsonSchema)]
struct Grant {
    /// As the binding names it: for a permission that comes through a group, the group.
    subject: Object,
    /// Where it holds; null is the whole cluster.
    namespace: Option<&'static str>,
    binding: Object,
    role: Object,
    permissions: Vec<Permission>,
    /// Null without `--audit-log`, or when the logs do not show it.
    granted: Option<Granted>,
}

#[derive(Debug, Serialize, JsonSchema)]
struct Permission {
    verbs: Vec<String>,
    /// `pods/exec`, `deployments.apps`, `*.*`, or a URL.
    resource: String,
    /// When not empty, for these objects alone.
    names: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
struct Granted {
    by: String,
    /// RFC 3339.
    at: String,
    /// False when the logs show only that they wrote the binding, and not that this write added the subject.
    certain: bool,
}

fn strings(names: &[objects::Name]) -> Vec<String> {
    names.iter().map(ToString::to_string).collect()
}

impl Grant {
    fn new(route: &Route, permissions: Vec<Permission>) -> Self {
        let (kind, name) = (route.subject.kind(), route.subject.name().as_str());
        let home = route.subject.namespace().filter(|_| kind == "ServiceAccount").unwrap_or_default();
        let granted =
            route.granted.clone().map(|it| Granted { by: it.by, at: format!("{:.0}", it.at), certain: it.certain });
        Self {
            subject: Object { kind, namespace: home.as_str(), name },
            namespace: route.namespace.map(|namespace| namespace.as_str()),
            binding: route.binding.into(),
            role: route.role.into(),
            permissions,
            granted,
        }
    }

    fn of_access(access: &query::Access) -> Self {
        let permission = |ability: &query::Ability| Permission {
            verbs: strings(&ability.verbs),
            resource: ability.resource.clone(),
            names: strings(&ability.only_names),
        };
        Self::new(&access.route, access.abilities.iter().map(permission).collect())
    }

    fn scope(&self) -> String {
        self.namespace.map_or("cluster-wide".to_owned(), |namespace| format!("in {namespace}"))
    }

    fn route(&self) -> String {
        format!("{} {} → {} {}", self.binding.kind, self.binding.name, self.role.kind, self.role.name)
    }

    fn history(&self) -> String {
        let verb = |granted: &Granted| if granted.certain { "granted" } else { "binding last written" };
        self.granted
            .as_ref()
            .map_or(String::new(), |granted| format!("{} by {} at {}", verb(granted), granted.by, granted.at))
    }

    fn row(&self) -> Vec<String> {
        let names = self.permissions.iter().map(Permission::limit).filter(|limit| !limit.is_empty());
        let scope: Vec<_> = [self.scope()].into_iter().chain(names).collect();
        vec![self.subject.to_string(), scope.join(", "), self.route(), self.history()]
    }

    fn heading(&self) -> String {
        let history = Some(self.history()).filter(|history| !history.is_empty());
        format!(
            "{}, {}: {}{}",
            self.subject,
            self.scope(),
            self.route(),
            history.map_or(String::new(), |it| format!(" ({it})"))
        )
    }
}

impl Permission {
    fn limit(&self) -> String {
        if self.names.is_empty() { String::new() } else { format!("only {}", self.names.join(", ")) }
    }

    fn row(&self) -> Vec<String> {
        vec![self.resource.clone(), self.verbs.join(", "), self.limit()]
    }
}

impl Answer {
    /// `question` reads like `get secrets in shop`, and `subject` gives who was asked about and the answer.
    pub fn holders(
        question: &str,
        (verb, resource): (&str, &str),
        holders: &[Holder],
        subject: Option<(String, bool)>,
    ) -> Self {
        let grant = |holder: &Holder| {
            let permission = Permission {
                verbs: vec![verb.to_owned()],
                resource: resource.to_owned(),
                names: strings(&holder.only_names),
            };
            Grant::new(&holder.route, vec![permission])
        };
        let subjects: std::collections::BTreeSet<_> = holders.iter().map(|holder| holder.route.subject).collect();
        let title = match &subject {
            Some((who, true)) => format!("Yes: {who} can {question}"),
            Some((who, false)) if holders.is_empty() => format!("No: {who} cannot {question}"),
            Some((who, false)) => format!("No: {who} cannot {question}, but for these narrower grants"),
            None => format!("{} can {question}", text::count(subjects.len(), "subject")),
        };
        Self {
            allowed: subject.map(|(_, allowed)| allowed),
            grants: holders.iter().map(grant).collect(),
            title,
            ..Self::default()
        }
    }

    pub fn access(subject: &str, access: &[query::Access]) -> Self {
        let title = format!("{subject} has {}", text::count(access.len(), "grant"));
        Self { grants: access.iter().map(Grant::of_access).collect(), title, form: Form::Access, ..Self::default() }
    }

    pub fn diff(diff: &audit::rbac::diff::Diff) -> Self {
        let [grants, revoked]: [Vec<_>; 2] =
            [&diff.granted, &diff.revoked].map(|list| list.iter().map(Grant::of_access).collect());
        let subjects = |grants: &[Grant]| {
            let distinct: std::collections::BTreeSet<_> =
                grants.iter().map(|grant| grant.subject.to_string()).collect();
            text::count(distinct.len(), "subject")
        };
        let title = match grants.len() + revoked.len() {
            0 => "The change grants nothing and takes nothing away".to_owned(),
            _ => {
                format!("The change gives rights to {} and takes rights from {}", subjects(&grants), subjects(&revoked))
            }
        };
        Self { grants, revoked, title, form: Form::Diff, ..Self::default() }
    }

    #[must_use]
    pub fn but_for(self, gaps: &[objects::change::NotChecked]) -> Self {
        Self { not_checked: gaps.iter().map(NotChecked::from).collect(), ..self }
    }

    /// Each grant, with its sign in a diff.
    fn signed(&self) -> impl Iterator<Item = (&'static str, &Grant)> {
        let added = if self.form == Form::Diff { "+ " } else { "" };
        self.grants.iter().map(move |grant| (added, grant)).chain(self.revoked.iter().map(|grant| ("- ", grant)))
    }

    fn gaps(&self) -> impl Iterator<Item = String> {
        self.not_checked.iter().map(|gap| format!("Not checked: {} ({})", gap.check, gap.reason))
    }

    pub fn text(&self) -> String {
        let style = self.allowed.map_or(STRONG, |allowed| if allowed { GOOD.bold() } else { BAD });
        let mut out = text::styled(style, &self.title) + "\n";
        let cells = |row: Vec<String>| [PLAIN, PLAIN, FAINT, FAINT].into_iter().zip(row).collect::<Vec<_>>();
        if self.form != Form::Holders {
            for (sign, grant) in self.signed() {
                let rows: Vec<_> = grant.permissions.iter().map(|permission| cells(permission.row())).collect();
                out += &format!(
                    "\n{}\n{}",
                    text::styled(STRONG, &grant.heading()),
                    text::columns(&format!("  {sign}"), &rows)
                );
            }
        } else if !self.grants.is_empty() {
            out += &format!(
                "\n{}",
                text::columns("  ", &self.grants.iter().map(|grant| cells(grant.row())).collect::<Vec<_>>())
            );
        }
        out.extend((!self.not_checked.is_empty()).then_some('\n'));
        out + &self.gaps().map(|gap| text::styled(FAINT, &gap) + "\n").collect::<String>()
    }

    pub fn markdown(&self) -> String {
        let mut out = format!("## {}\n", markdown::escape(&self.title));
        if self.form != Form::Holders {
            for (sign, grant) in self.signed() {
                let verb = [("+ ", "Granted to "), ("- ", "Taken from ")].into_iter().find(|(known, _)| *known == sign);
                let rows: Vec<_> = grant.permissions.iter().map(Permission::row).collect();
                let (heading, table) =
                    (markdown::escape(&grant.heading()), markdown::table(&["Resource", "Verbs", "Names"], &rows));
                out += &format!("\n**{}{heading}**\n\n{table}", verb.unwrap_or_default().1);
            }
        } else if !self.grants.is_empty() {
            let rows: Vec<_> = self.grants.iter().map(Grant::row).collect();
            out += &format!("\n{}", markdown::table(&["Subject", "Where", "Through", "History"], &rows));
        }
        out + &self.gaps().map(|gap| format!("\n{}\n", markdown::escape(&gap))).collect::<String>()
    }
}
