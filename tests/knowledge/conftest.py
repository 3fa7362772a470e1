from uuid import uuid4

import pytest

from botworker.knowledge.bases import store
from botworker.knowledge.bases.refresh import refresh
from tests.support.docs_site import DocsSite


@pytest.fixture
def docs():
    with DocsSite() as server:
        yield server


@pytest.fixture
def base(db):
    """Makes the test's base of one source, and reads it."""

    def make(kind, location, model="english", paid_by=None, **more):
        name = uuid4().hex
        store.create_base(db, store.NewBase(name=name, model=model, paid_by=paid_by))
        store.add_source(db, name, store.NewSource(kind=kind, location=location, **more))
        refresh(name)
        return name

    return make
