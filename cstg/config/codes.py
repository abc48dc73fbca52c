"""The codes of an audit's findings, which are the values of the setting `accept`.

Each has its levels and its meaning. `python docs/write_reference.py` puts them in the manual.
"""

import difflib

CODES = {
    "The study": {
        "target_leak": (
            "error, warning",
            "An error if a feature is an exact copy or recoding of the target, or the target an exact total of counts. "
            "A warning if a feature, its blanks, or a sum, product or ratio of up to five all but determine it",
        ),
        "target_proxy": ("warning", "A feature looks like a group average of the target"),
        "context_determines_target": ("warning", "The context leaves little to explain"),
        "repeated_subjects": ("stop, info", "Subjects have several rows"),
        "duplicate_rows": ("info", "Rows repeat other rows exactly"),
        "serial_dependence": ("stop, info", "Rows follow from the rows before them"),
        "interpolated_rows": ("stop", "Rows were made up from other rows"),
        "survival_pair": ("stop", "The target and a feature are a follow-up time and its event"),
        "late_entry": ("stop", "Rows are not at risk from time 0"),
        "sequencing_depth": ("stop", "The depth of sequencing goes with the target"),
        "treatment_overlap": (
            "warning",
            "A feature can hardly be told from the treatment, and is not adjusted for",
        ),
        "duplicate_columns": ("warning", "Some features are identical. All are kept"),
        "few_rows": ("warning", "Under 50 rows"),
        "few_groups": ("warning", "Under 10 groups"),
        "few_events": ("warning", "Under 30 events, or rows with a count above 0"),
        "small_class": ("warning", "Under 20 rows in a class"),
        "small_context": ("warning", "Under 20 rows in a context, or 10 at a point of a continuous one"),
        "group_missing": ("warning", "Rows without a group form groups of one"),
        "group_all_different": ("warning", "The group column groups nothing"),
        "group_from_prefix": ("info", "Rows are grouped by how their labels start"),
        "constant_context": ("warning", "A context has one value"),
        "context_levels_pooled": ("warning", "A context's rarer levels are reported together"),
        "context_outside_data": ("warning", "A reference context has no data near it"),
        "context_vanished": ("warning", "A reference context has no rows in this table"),
        "contexts_not_covered": (
            "warning, info",
            "Rows without a reference context of their levels; a warning past 20%",
        ),
        "rows_dropped": ("warning, info", "Rows that lack a column with a role; a warning past 10%"),
    },
    "Columns and cells": {
        "possible_missing_code": (
            "stop, warning, info",
            "A value such as −99, 9 or an impossible 0 stands apart",
        ),
        "event_coding": ("stop, info", "Which values are the event"),
        "target_at_limit": ("stop, warning", "Targets such as `>90` count as that limit"),
        "stray_words": ("warning", "Words among numbers count as missing"),
        "infinite_values": ("warning", "Infinite values count as missing"),
        "mostly_missing": ("info", "Over half of a feature's values are missing"),
        "extreme_target": ("warning", "Target values lie very far from the rest"),
        "extreme_values": ("info", "A feature's values lie very far from the rest"),
        "possible_codes": ("info", "A few whole numbers are read as amounts"),
        "columns_left_out": ("info", "Indices, IDs, dates, free text and constants are no features"),
        "normalized": ("info", "Which columns are counts of reads"),
        "levels_pooled": ("info", "Rare levels are pooled"),
        "spellings_merged": ("info", "Spellings that differ in case or a full stop are one level"),
        "ticks": ("info", "A blank means not ticked"),
        "values_at_limit": ("info", "Values such as `<LOD` count as the limit"),
        "flags_ignored": ("info", "Flags after numbers are ignored"),
        "pressures_split": ("info", "`120/80` is two amounts"),
        "decimal_comma": ("info", "Commas are decimal marks"),
        "na_is_a_level": ("info", "`NA` is a country or region"),
        "task_guessed": ("info", "The task follows from the target's values"),
        "order_ignored": ("warning", "Grades or points on a scale are read as unordered classes"),
        "positive_by_code": ("info", "The codes chose the positive class, against what their labels suggest"),
    },
    "Files": {
        "long_table": ("stop", "The table seems to have a row for each measurement"),
        "duplicate_names": ("warning, info", "Columns have one name; a warning if they differ"),
        "unmatched_rows": ("warning", "Some IDs are not in every file"),
        "forms_not_merged": ("warning", "Repeated values fit no row with a target"),
        "forms_merged": ("info", "Values were copied from a subject's other forms"),
        "spread": ("info", "A long table was spread to one row for each ID"),
        "transposed": ("info", "A file had its features in rows"),
        "layer_joined": ("info", "Features are named for their file"),
        "id_unnamed": ("info", "Row names serve as the ID"),
        "rows_unordered": ("info", "Rows were sorted by ID"),
        "rows_skipped": ("info", "Titles, units, totals or notes were left out"),
        "controls_left_out": ("info", "An ADAT file's calibrators, controls and buffers were left out"),
        "no_header": ("info", "The first row is data"),
        "encoding_guessed": ("info", "The text is not UTF-8"),
        "sheet_chosen": ("info", "Which sheet was read"),
    },
    "After training": {
        "failed_fits": ("warning", "Some fits failed and were left out"),
        "no_final_model": ("warning", "The fit on all rows failed, so no model is saved"),
        "target_clipped": (
            "warning",
            "Extreme targets were clipped for training and the skill, but not for R²",
        ),
        "undecided_gates": ("warning", "Many gates are neither shut nor open"),
        "not_converged": ("warning", "Selections still changed late in training"),
        "leaky_gates": ("warning", "The network leans on features that it does not report"),
        "few_rows_for_claims": ("warning", "A context is too small to have stable features"),
        "threshold_moved": ("warning", "The threshold is not 0.5, at which the held-out score is measured"),
        "hazards_not_proportional": ("warning", "A hazard ratio clearly changes with time"),
        "tuned_once": ("info", "The settings were tuned once, on the whole table"),
        "screened": ("info", "Each resample trained on some of the features"),
        "context_dependent": ("info", "A feature's selection varies between contexts"),
        "interchangeable": ("info", "Correlated features stand in for each other"),
        "blanks_matter": ("info", "Rows in which a column is blank differ in the target"),
        "discovery_on_logarithm": ("info", "Features were selected on the logarithm of a skewed target"),
        "discovery_classes_pooled": ("info", "The rarest classes count as one for the discoveries"),
        "discovery_rows_sampled": ("info", "The discoveries come from a sample of the rows"),
        "discovery_limit": ("info", "The target depends on more terms than the search can hold"),
    },
}
FINDING_CODES = frozenset(code for codes in CODES.values() for code in codes)
STOP_CODES = frozenset(
    code for codes in CODES.values() for code, (levels, _) in codes.items() if "stop" in levels
)


def finding_code(typed: str) -> str:
    """The code that the user means, in any letter case and with "-" for "_", or a ValueError that suggests one."""
    code = typed.strip().lower().replace("-", "_")
    if code in FINDING_CODES:
        return code
    near = difflib.get_close_matches(code, FINDING_CODES, n=1)
    hint = f'Did you mean "{near[0]}"?' if near else "`cstg check` shows each finding's code."
    raise ValueError(f"{typed!r} is not the code of a finding. {hint}")
