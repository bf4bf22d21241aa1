"""`Work`: every saved setting of a workspace, as one immutable value."""

# ruff: noqa: RUF009 - `declare_field` returns a dataclass field, not a shared default.

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from types import MappingProxyType
from typing import Any

from bizrec_widgets.advice.engagement import Engagement
from bizrec_widgets.advice.redaction.policy import RedactionPolicy
from bizrec_widgets.campaign.settings import CampaignSettings
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.errors import InputError, suggest_spelling
from bizrec_widgets.evaluation.protocols.standard import LeaveOneOut, Protocol
from bizrec_widgets.io.serialization import deserialize_case_base, parse_saved_work, read_saved_bytes
from bizrec_widgets.model.registry import RECOMMENDERS
from bizrec_widgets.recommenders.auto.recommender import Auto
from bizrec_widgets.recommenders.hybrid import Hybrid
from bizrec_widgets.recommenders.popular import Popular
from bizrec_widgets.scoring.recommender import Recommender
from bizrec_widgets.workspace.persistence.migrations import migrate_work
from bizrec_widgets.workspace.state import validation
from bizrec_widgets.workspace.state.calibration import HYBRID_ID, CalibrationSet, get_hybrid_parts
from bizrec_widgets.workspace.state.codecs import (
    JSON_CODEC,
    REGISTRY_CODEC,
    Codec,
    make_dataclass_codec,
    make_mapping_codec,
)
from bizrec_widgets.workspace.state.shortlisting import Shortlisting

DEFAULT_ADVISER = "Auto"
DEFAULT_ENGAGEMENT_NAME = "Client 1"


def declare_field(default: object, validator: validation.Validator[Any], codec: Codec = JSON_CODEC) -> Any:
    """Return a field of `Work` with a default, a validator and a codec."""
    return field(default_factory=lambda: default, metadata={"check": validator, "codec": codec})


@dataclass(frozen=True)
class Work:
    """Everything that is saved with the cases. `Workspace` exposes and documents each field as a trait."""

    protocol: LeaveOneOut = declare_field(LeaveOneOut(), validation.validate_slider_protocol, REGISTRY_CODEC)
    hybrid: Hybrid = declare_field(Hybrid(), validation.validate_slider_hybrid, REGISTRY_CODEC)
    baseline: Hybrid | None = declare_field(
        None, validation.make_optional_validator(validation.validate_slider_hybrid), REGISTRY_CODEC
    )
    locked: tuple[str, ...] = declare_field((), validation.validate_slider_names)
    comparison: Mapping[str, Recommender] = declare_field(
        MappingProxyType(get_hybrid_parts(Hybrid()) | {"Popular": Popular()}),
        validation.validate_comparison,
        make_mapping_codec(REGISTRY_CODEC),
    )
    following: Mapping[str, str] = declare_field(
        MappingProxyType({name: name for name in get_hybrid_parts(Hybrid())}), validation.validate_following
    )
    comparison_protocol: Protocol | None = declare_field(
        None, validation.make_optional_validator(validation.validate_protocol), REGISTRY_CODEC
    )
    metrics: tuple[str, ...] = declare_field(("map",), validation.validate_metrics)
    rejected_clusters: tuple[tuple[str, ...], ...] = declare_field((), validation.validate_name_groups)
    superseded_clusters: tuple[tuple[str, ...], ...] = declare_field((), validation.validate_name_groups)
    dismissed_twins: tuple[tuple[str, ...], ...] = declare_field((), validation.validate_name_groups)
    shortlisting: Shortlisting = declare_field(
        Shortlisting(),
        validation.make_type_validator(Shortlisting, "a Shortlisting"),
        make_dataclass_codec(Shortlisting),
    )
    engagements: Mapping[str, Engagement] = declare_field(
        MappingProxyType({DEFAULT_ENGAGEMENT_NAME: Engagement()}),
        validation.validate_engagements,
        make_mapping_codec(make_dataclass_codec(Engagement)),
    )
    engagement_name: str = declare_field(
        DEFAULT_ENGAGEMENT_NAME, validation.make_type_validator(str, "the name of an engagement")
    )
    adviser: str = declare_field(DEFAULT_ADVISER, validation.make_type_validator(str, "the name of the adviser"))
    redaction_policy: RedactionPolicy = declare_field(
        RedactionPolicy(),
        validation.make_type_validator(RedactionPolicy, "a bz.RedactionPolicy"),
        make_dataclass_codec(RedactionPolicy),
    )
    campaign: CampaignSettings = declare_field(
        CampaignSettings(),
        validation.make_type_validator(CampaignSettings, "a bz.CampaignSettings"),
        make_dataclass_codec(CampaignSettings),
    )

    @classmethod
    def create_default(cls, cases: CaseBase) -> Work:
        """Return the default settings for `cases`."""
        return cls().replace_validated(
            cases, protocol=LeaveOneOut.suited_to(cases), engagement=create_blank_engagement(cases)
        )

    @property
    def engagement(self) -> Engagement:
        """The current engagement."""
        return self.engagements[self.engagement_name]

    @property
    def adviser_recommender(self) -> Recommender:
        """The recommender that `adviser` names."""
        return self.get_available_advisers()[self.adviser]

    def get_available_advisers(self) -> dict[str, Recommender]:
        """Return the recommenders that can advise, by name. `HYBRID_ID` is always the sliders' hybrid."""
        return {DEFAULT_ADVISER: Auto(), HYBRID_ID: self.hybrid} | {
            name: recommender for name, recommender in self.comparison.items() if name != HYBRID_ID
        }

    @property
    def calibration(self) -> CalibrationSet:
        return CalibrationSet(self.hybrid, self.baseline)

    @property
    def custom_recommender_names(self) -> list[str]:
        """The names of the comparison's user-defined recommenders, which cannot be saved."""
        return [name for name, recommender in self.comparison.items() if not _is_built_in(recommender)]

    def replace_validated(self, cases: CaseBase, /, **values: Any) -> Work:
        """Return a copy with `values` validated against `cases`, and with the dependent fields updated."""
        if "engagement" in values:
            name = values.get("engagement_name", self.engagement_name)
            engagements = values.get("engagements", self.engagements)
            values["engagements"] = {**engagements, name: values.pop("engagement")}
        validated = {}
        for name, value in values.items():
            if name not in _FIELD_METADATA:
                raise InputError(f"the workspace has no setting {name!r}. {suggest_spelling(name, _FIELD_METADATA)}")
            validated[name] = _FIELD_METADATA[name]["check"](value, cases)
        work = replace(self, **validated)
        if "comparison" in validated and "following" not in validated:
            work = replace(work, following=self._prune_following(work.comparison))
        if "comparison" in validated and "adviser" not in validated:
            work = replace(work, adviser=self._resolve_adviser_name(work.comparison))
        work._check_references()
        return work._sync_following_rows()

    def values(self) -> dict[str, Any]:
        """Return the value of each field, by name."""
        return {name: getattr(self, name) for name in _FIELD_METADATA}

    def as_data(self) -> dict[str, Any]:
        """Return the work as JSON data, without user-defined recommenders."""
        comparison = {name: row for name, row in self.comparison.items() if name not in self.custom_recommender_names}
        storable = replace(self, comparison=comparison, adviser=self._resolve_adviser_name(comparison))
        return {name: _FIELD_METADATA[name]["codec"].write(value) for name, value in storable.values().items()}

    @staticmethod
    def decode_fields(data: Mapping[str, Any]) -> dict[str, Any]:
        """Decode field values from JSON data, without validating them."""
        return {name: _FIELD_METADATA[name]["codec"].read(value) for name, value in data.items()}

    def _prune_following(self, comparison: Mapping[str, Recommender]) -> Mapping[str, str]:
        """Return `following` without the rows that `comparison` removes or changes."""
        return MappingProxyType(
            {name: part for name, part in self.following.items() if comparison.get(name) == self.comparison[name]}
        )

    def _resolve_adviser_name(self, comparison: Mapping[str, Recommender]) -> str:
        """Return the adviser's name in `comparison`, where its row may have been renamed or removed."""
        if self.adviser in (DEFAULT_ADVISER, HYBRID_ID, *comparison):
            return self.adviser
        for name, recommender in comparison.items():
            if name not in self.comparison and recommender == self.adviser_recommender:
                return name
        return DEFAULT_ADVISER

    def _check_references(self) -> None:
        """Raise `InputError` if a field refers to an unknown adviser, engagement, row or part."""
        _check_name_exists("adviser", self.adviser, self.get_available_advisers())
        _check_name_exists("engagement", self.engagement_name, self.engagements)
        for name, part in self.following.items():
            _check_name_exists("recommender", name, self.comparison)
            _check_name_exists("part of the hybrid", part, get_hybrid_parts(self.hybrid))

    def _sync_following_rows(self) -> Work:
        """Return a copy in which each row in `following` equals its part of the hybrid."""
        parts = get_hybrid_parts(self.hybrid)
        followers = {name: parts[part] for name, part in self.following.items()}
        return replace(self, comparison=MappingProxyType({**self.comparison, **followers}))


_FIELD_METADATA = {declaration.name: declaration.metadata for declaration in fields(Work)}


def create_blank_engagement(cases: CaseBase) -> Engagement:
    """Return an empty engagement in the most frequent partition."""
    partition = cases.schema.partition
    if not partition:
        return Engagement()
    return Engagement({partition: cases.cases[partition].mode()[0]})


def _check_name_exists(noun: str, name: str, known: Mapping[str, object]) -> None:
    """Raise `InputError` with the closest match if `name` is not a key of `known`."""
    if name not in known:
        raise InputError(f"there is no {noun} {name!r}. {suggest_spelling(name, known)}")


def _is_built_in(recommender: Recommender) -> bool:
    """Return whether `recommender` and all its parts are registered types, and so serialisable."""
    return type(recommender) in RECOMMENDERS.values() and all(map(_is_built_in, recommender.parts.values()))


def read_work(path: Path) -> tuple[CaseBase, Work]:
    """Read the cases and the work from a `.bizrec` file of any released version."""
    return parse_work(read_saved_bytes(path), path)


def parse_work(content: bytes, path: Path) -> tuple[CaseBase, Work]:
    """Parse the cases and the work in `content`, which was read from `path`."""
    data = parse_saved_work(content, path)
    cases = deserialize_case_base(data, path)
    work = Work.create_default(cases)
    if not data.get("work"):
        return cases, work
    try:
        return cases, work.replace_validated(cases, **Work.decode_fields(migrate_work(data["work"])))
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        problem = f"the saved settings are damaged ({error}). bz.load still reads the cases."
        raise InputError(problem, file=str(path)) from None
