def test_a_script_posts_once_and_reads_what_became_of_it(web, site):
    admin, bot = web.admin(), site.bot()
    new = {"bot": bot.username, "place": f"local:{site.room()}", "text": "Hello", "key": "k"}

    first, again = (admin.http.post("/admin/api/posts", json=new) for _ in range(2))
    site.finished(bot, 1)

    assert (first.status_code, first.json()["id"]) == (202, again.json()["id"])
    assert admin.http.get(f"/admin/api/posts/{first.json()['id']}").json()["status"] == "posted"
    assert site.replies(bot) == ["Hello"]
    for change, status in (
        ({"place": "discord:1"}, 409),
        ({"place": "x"}, 422),
        ({"bot": "x"}, 404),
    ):
        refused = admin.http.post("/admin/api/posts", json=new | {"key": "other"} | change)
        assert refused.status_code == status
