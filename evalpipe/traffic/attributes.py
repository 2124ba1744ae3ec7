"""Decides which attribute values `traffic` may keep: labels that many requests share, and no text or personal data."""

from evalpipe.config.project import Project
from evalpipe.errors import EvalpipeError
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.store.engine import Connection, literal
from evalpipe.traffic.fields import pointer
from evalpipe.traffic.mapping import LogMapping

WITHHELD = "(withheld)"
_MOST_VALUES = 5000


def label_key(text: str) -> str:
    """Return SQL that is equal for two spellings of one value, such as en-US and EN_us."""
    return rf"regexp_replace(trim(regexp_replace(lower({text}), '[\s\pZ]+', ' ', 'g')), '\b[ _-]\b|_', ' ', 'g')"


def kept_attributes(connection: Connection, project: Project) -> tuple[str, str]:
    """Return SQL over the staged `attribute_values` for the `attributes` column, and for the `system` column."""
    mapping = LogMapping.of(project)
    names, staged = list(mapping.attributes), "logged_steps" if mapping.has_steps else "log_lines where fault is null"
    strata, rules = project.config.task_set.strata, PrivacyRules.of(project)
    *values, system = (
        _kept(connection, staged, f"attribute_values[{index}]", name, rules, is_stratum=name in strata)
        for index, name in enumerate([*names, "system"], 1)
    )
    pairs = ", ".join(f"{literal(name)}, {value}" for name, value in zip(names, values, strict=True))
    return f"json_object({pairs})::varchar", system


def _kept(connection: Connection, staged: str, column: str, name: str, rules: PrivacyRules, *, is_stratum: bool) -> str:
    value_counts = connection.execute(
        f"select {column}, count(*) from (from {staged}) where {column} is not null group by 1 limit {_MOST_VALUES + 1}"
    ).fetchall()
    is_text = len(value_counts) > _MOST_VALUES
    withheld = {
        value: count
        for value, count in ([] if is_text else value_counts)
        # A phrase that only one request has is somebody's words, and no label.
        if value == WITHHELD or rules.hidden(value, name) or (count == 1 and " " in value and not is_stratum)
    }
    if is_stratum and (is_text or sum(withheld.values()) > sum(count for _, count in value_counts) / 2):
        raise EvalpipeError(
            f"task_set.strata: {name} holds free text or personal data, or over {_MOST_VALUES:,} values. "
            "Define an attribute that sorts it into a few kinds (logs.attributes), and stratify by that."
        )
    hidden = "is not null" if is_text else f"in ({', '.join(map(literal, [WITHHELD, *withheld]))})"
    labels = {value: count for value, count in value_counts if value not in withheld}
    usual = _usual_spellings(connection, name, labels) if is_stratum and labels else {}
    respelled = "".join(f" when {column} = {literal(value)} then {literal(usual[value])}" for value in usual)
    return f"case when {column} {hidden} then '{WITHHELD}'{respelled} else {column} end"


def _usual_spellings(connection: Connection, name: str, counts: dict[str, int]) -> dict[str, str]:
    """Map each unusual spelling of a stratum's value to the one that `traffic` has, or else to the commonest.

    A stratum so keeps its name for good, whichever spelling is commoner later.
    """
    spellings = f"""
        with spellings as (
            select unnest($labels) as label, 0 as stored, unnest($counts) as staged
            union all
            select attributes ->> {pointer((name,))}, count(*), 0 from traffic group by attributes
        ),
        totals as (select label, sum(stored) as stored, sum(staged) as staged from spellings group by label)
        select label,
               first(label) over (partition by {label_key("label")} order by stored desc, staged desc, label desc)
        from totals
    """
    pairs = connection.execute(spellings, {"labels": list(counts), "counts": list(counts.values())}).fetchall()
    return {label: usual for label, usual in pairs if label != usual and label in counts}
