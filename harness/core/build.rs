//! Turns the tables in `data/` into `RuleId`, `Family` and the rules themselves, so that a mistake in a table fails the build.

use std::{
    collections::{BTreeMap, BTreeSet},
    error::Error,
    fmt::Write,
    fs,
    path::Path,
};

type BuildResult<T> = Result<T, Box<dyn Error>>;

const REVISIONS: [&str; 5] = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"];
const TRANSPORTS: [&str; 3] = ["stdio", "http", "sse"];

fn main() -> BuildResult<()> {
    println!("cargo::rerun-if-changed=data");
    let mut rules = BTreeMap::new();
    for (table, source) in [
        ("requirements", "Specification"),
        ("field-rules", "Own"),
        ("client-rules", "Own"),
        ("gateway-rules", "Own"),
    ] {
        for [id, revisions, role, transports, level, clause, says, observable] in rows(table)? {
            let fields = format!(
                "says: {says:?}, {}, is_observable: {}, source: Source::{source}({clause:?})",
                applicability(&revisions, &role, &transports, &level)
                    .map_err(|cause| format!("{id}: {cause}"))?,
                observable != "no"
            );
            if rules.insert(id.clone(), fields).is_some() {
                return Err(format!("{id} is there twice").into());
            }
        }
    }
    for [id, limit, says, source, as_of] in rows("hosts")? {
        let limit: Option<usize> = if limit.is_empty() { None } else { Some(limit.parse()?) };
        let source = format!("Source::Host {{ limit: {limit:?}, source: {source:?}, as_of: {as_of:?} }}");
        let applicability = applicability("any", "server", "any", "NOTE")?;
        rules.insert(id, format!("says: {says:?}, {applicability}, is_observable: true, source: {source}"));
    }
    add_advice(&mut rules)?;
    Ok(fs::write(Path::new(&std::env::var("OUT_DIR")?).join("rules.rs"), source_code(&rules)?)?)
}

/// An id that ends in a dot covers each MUST that starts with it and has no more specific row.
fn add_advice(rules: &mut BTreeMap<String, String>) -> BuildResult<()> {
    let mut advice = BTreeMap::new();
    for [ids, severity, fault, why, fix] in [rows("advice")?, rows("gateway-advice")?].concat() {
        for pattern in ids.split(' ') {
            let covers = |(id, fields): &(&String, &String)| {
                *id == pattern
                    || pattern.ends_with('.') && id.starts_with(pattern) && fields.contains("Level::Must")
            };
            let covered: Vec<&String> = rules.iter().filter(covers).map(|(id, _)| id).collect();
            if covered.is_empty() {
                return Err(format!("advice.tsv: {pattern} is no rule").into());
            }
            let code = format!(
                "Some(Advice {{ severity: Severity::{severity}, fault: {fault:?}, why: {why:?}, fix: {fix:?} }})"
            );
            for id in covered {
                let best = advice.entry(id.clone()).or_insert((0, String::new()));
                *best = best.clone().max((pattern.len(), code.clone()));
            }
        }
    }
    for (id, fields) in rules {
        write!(fields, ", advice: {}", advice.get(id).map_or("None", |(_, code)| code))?;
    }
    Ok(())
}

fn rows<const N: usize>(table: &str) -> BuildResult<Vec<[String; N]>> {
    let mut rows = Vec::new();
    for line in fs::read_to_string(format!("data/{table}.tsv"))?.lines().skip(1) {
        let cells: Vec<String> = line.split('\t').map(str::to_owned).collect();
        rows.push(cells.try_into().map_err(|_| format!("{table}.tsv: this needs {N} cells: {line}"))?);
    }
    Ok(rows)
}

/// The fields that say how much a rule weighs, and where it holds.
fn applicability(revisions: &str, role: &str, transports: &str, level: &str) -> BuildResult<String> {
    let level = match level {
        "MUST" | "MUST NOT" => "Must",
        "SHOULD" | "SHOULD NOT" => "Should",
        "NOTE" => "Note",
        _ => return Err(format!("{level} is no level").into()),
    };
    let binds = match role {
        "both" => "None",
        "client" => "Some(Side::Client)",
        "server" => "Some(Side::Server)",
        _ => return Err(format!("{role} is no role").into()),
    };
    let revisions = list(revisions, &REVISIONS, |date| format!("Revision::V{}", date.replace('-', "_")))?;
    let transports = list(transports, &TRANSPORTS, |name| format!("Transport::{}", variant(name)))?;
    Ok(format!(
        "level: Level::{level}, binds: {binds}, revisions: &[{revisions}], transports: &[{transports}]"
    ))
}

fn list(cell: &str, known: &[&str], path_of: fn(&str) -> String) -> BuildResult<String> {
    let named: Vec<&str> = if cell == "any" { known.to_vec() } else { cell.split(',').collect() };
    match named.iter().find(|name| !known.contains(name)) {
        Some(unknown) => Err(format!("{unknown} is none of {known:?}").into()),
        None => Ok(named.into_iter().map(path_of).collect::<Vec<_>>().join(", ")),
    }
}

/// `http.origin.rejected` becomes `HttpOriginRejected`.
fn variant(id: &str) -> String {
    id.split(['.', '-']).map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

fn source_code(rules: &BTreeMap<String, String>) -> BuildResult<String> {
    const DERIVE: &str = "#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]";
    let family_of = |id: &String| variant(id.split('.').next().unwrap_or_default());
    let ids: Vec<String> = rules.keys().map(|id| variant(id)).collect();
    let families = Vec::from_iter(rules.keys().map(family_of).collect::<BTreeSet<_>>());
    let mut code = String::new();
    writeln!(code, "/// A rule of the catalogue.\n{DERIVE} pub enum RuleId {{ {} }}", ids.join(", "))?;
    writeln!(
        code,
        "/// The first part of a rule's id.\n{DERIVE} pub enum Family {{ {} }}",
        families.join(", ")
    )?;
    writeln!(code, "static RULES: [Rule; {}] = [", rules.len())?;
    for (id, fields) in rules {
        writeln!(
            code,
            "Rule {{ id: RuleId::{}, name: {id:?}, family: Family::{}, {fields} }},",
            variant(id),
            family_of(id)
        )?;
    }
    Ok(code + "];\n")
}
