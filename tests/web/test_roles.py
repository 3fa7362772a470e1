import re

import pytest
from fastapi.routing import iter_route_contexts

from botworker.accounts import roles
from botworker.core.errors import BotworkerError
from botworker.core.event import Role
from botworker.web.app import create_app
from tests.web import routes
from tests.web.test_access import status_of

ALLOWED = {
    routes.MEMBERS: {"member", "moderator", "admin"},
    routes.STAFF: {"moderator", "admin"},
    routes.ADMINS: {"admin"},
}


def listed(lines):
    return [tuple(line.split()) for line in lines.strip().splitlines()]


def with_ids(path):
    """No row has this id, so a request that is allowed changes nothing."""
    return re.sub(r"\{[^}]+\}", "2000000000", path)


def test_every_route_says_who_may_use_it():
    found = iter_route_contexts(create_app().routes)
    served = [(method, route.path) for route in found for method in route.methods or ()]
    groups = (routes.ANYONE, routes.OWN_KEY, *ALLOWED)
    assert sorted(served) == sorted(route for group in groups for route in listed(group))


def test_every_route_against_every_role(web):
    stranger = web.stranger()
    people = {"member": web.person(), "moderator": web.moderator(), "admin": web.admin()}
    admin = people["admin"].http
    for method, path in listed(routes.OWN_KEY):
        assert status_of(admin, method, with_ids(path)) in (401, 403, 404), path
    for group, allowed in ALLOWED.items():
        for method, path in listed(group):
            route = method, with_ids(path)
            assert status_of(stranger, *route) == 401, route
            if method != "GET":
                assert status_of(admin, *route, headers={"X-CSRF-Token": "wrong"}) == 403, route
            for role, person in people.items():
                if role not in allowed:
                    assert status_of(person.http, *route) == 403, (role, route)
                elif "listener" not in path:  # Other tests are using it.
                    assert status_of(person.http, *route) not in (401, 403, 500), (role, route)


def test_a_role_is_set_by_page_api_and_command_and_holds_at_once(web, site, db):
    admin, user = web.admin(), web.person()
    address = f"/admin/api/users/{user.username}"

    def pages():
        navigation = user.http.get("/account").text.partition("<nav")[2].partition("</nav>")[0]
        paths = re.findall(r'href="([^"]+)"', navigation)
        assert {user.http.get(path).status_code for path in paths} == {200}
        return set(paths)

    def role():
        return admin.http.get(f"/admin/api/users?q={user.username}").json()[0]["role"]

    assert pages() == {"/chat"}
    admin.http.post("/admin/users/role", data={"username": user.username, "role": "moderator"})
    assert "/admin/handovers" in pages()
    assert admin.http.put(address, json={"is_admin": False}).status_code == 204
    assert role() == "moderator"
    assert admin.http.put(address, json={"role": "member", "is_admin": True}).status_code == 422
    admin.http.put(address, json={"role": "admin"})
    assert user.http.get("/admin/bots").status_code == 200
    assert user.http.put(address, json={"role": "moderator"}).status_code == 409
    site.cli("users", "role", user.username, "member")
    assert (role(), pages()) == ("member", {"/chat"})

    admin.http.put(address, json={"role": "moderator", "is_active": False})
    assert (role(), roles.role_of(db, user.user_id)) == ("moderator", Role.MEMBER)


def test_on_a_board_we_choose_the_moderators_but_not_the_admins(site, db, monkeypatch):
    user = site.user()
    monkeypatch.setattr(roles, "is_standalone", lambda db: False)
    roles.set_role(db, user.user_id, Role.MODERATOR)
    with pytest.raises(BotworkerError, match="board says who is an admin"):
        roles.set_role(db, user.user_id, Role.ADMIN)
    assert roles.role_of(db, user.user_id) is Role.MODERATOR
