"""The web pages. They store only sessions and drafts; to change anything else, a page's script calls the HTTP API."""

from fastapi import APIRouter

from lnt_service.web import (
    audits,
    drafts,
    experiment_forms,
    experiments,
    formulas,
    listing,
    named_models,
    predictions,
    projects,
    rule_editor,
    sign_in,
    static_files,
    tables,
)

router = APIRouter(include_in_schema=False)
# `static_files` must come last, because it ends with the route that answers 404 for every other address.
for _module in (
    sign_in,
    drafts,
    tables,
    projects,
    audits,
    rule_editor,
    formulas,
    experiment_forms,
    listing,
    experiments,
    named_models,
    predictions,
    static_files,
):
    router.include_router(_module.router)
