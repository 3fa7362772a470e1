"""Users and invitations for scripts."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel

from botworker import database
from botworker.accounts import links, people, roles
from botworker.core.errors import BotworkerError, Invalid
from botworker.core.event import Role
from botworker.web.access import Admin
from botworker.web.pages import RowId

router = APIRouter(prefix="/admin/api", tags=["Users"])


class Person(BaseModel):
    id: int
    username: str
    role: Role
    is_admin: bool
    is_active: bool
    has_password: bool


class Rights(BaseModel, extra="forbid"):
    role: Role | None = None
    is_admin: bool | None = None

    def role_after(self, before: Role) -> Role:
        if self.role and self.is_admin not in (None, self.role is Role.ADMIN):
            raise Invalid({"is_admin": f"contradicts the role {self.role}; leave it out"})
        if self.role is None and self.is_admin not in (None, before is Role.ADMIN):
            return Role.ADMIN if self.is_admin else Role.MEMBER
        return self.role or before


class NewPerson(Rights):
    username: str
    password: str


class PersonChanges(Rights):
    is_active: bool | None = None


class Link(BaseModel):
    url: str


@router.get("/users")
def list_users(
    _: Admin, q: str = "", after: str = "", limit: Annotated[int, Query(ge=1, le=1000)] = 100
) -> list[Person]:
    """People by name. `q` is part of a name, and `after` the last name of the page before."""
    with database.connect() as db:
        return [Person(**row) for row in people.list_people(db, q, after, limit)]


@router.post("/users", status_code=201)
def create_user(_: Admin, new: NewPerson) -> Person:
    """Add a person. With an invitation instead, nobody else ever sees their password."""
    role = new.role_after(Role.MEMBER)
    with database.transaction() as db:
        id = people.create_person(db, new.username, new.password, role)
    facts = {"id": id, "is_admin": role is Role.ADMIN, "is_active": True, "has_password": True}
    return Person.model_validate(vars(new) | facts | {"role": role})


@router.put("/users/{username}", status_code=204)
def change_user(viewer: Admin, username: str, changes: PersonChanges) -> None:
    """Enable or disable a person, which ends their logins, or change their role."""
    with database.transaction() as db:
        user_id = people.id_of(db, username)
        role = changes.role_after(roles.given_role(db, user_id))
        if user_id == viewer.id and (role is not Role.ADMIN or changes.is_active is False):
            raise BotworkerError("You cannot lock yourself out. Ask another admin.")
        if changes.is_active is not None:
            people.set_enabled(db, username, changes.is_active)
        if changes.role or changes.is_admin is not None:
            roles.set_role(db, user_id, role)


@router.post("/users/{username}/reset-link", status_code=201)
def create_reset_link(_: Admin, username: str) -> Link:
    """A link with which that person chooses a new password, once and within a day."""
    with database.transaction() as db:
        links.offer_reset(db, username, secret := links.new_secret())
    return Link(url=links.address_of(secret))


@router.get("/invitations")
def list_invitations(_: Admin) -> list[links.Invitation]:
    """Those that still work."""
    with database.connect() as db:
        return links.list_invitations(db)


@router.post("/invitations", status_code=201)
def create_invitation(_: Admin, new: links.NewInvitation) -> Link:
    """A link with which people make their own accounts. It cannot be shown again."""
    with database.transaction() as db:
        links.invite(db, new, secret := links.new_secret())
    return Link(url=links.address_of(secret))


@router.delete("/invitations/{id}", status_code=204)
def revoke_invitation(_: Admin, id: RowId) -> None:
    """Accounts that were made with it stay."""
    with database.connect() as db:
        links.revoke_invitation(db, id)
