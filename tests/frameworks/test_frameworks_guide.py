import guides

PAGE = "docs/frameworks.md"


def test_the_snippets_run_in_order(server):
    assert guides.languages(PAGE) == {"python"}
    names = {}
    for block in guides.blocks(PAGE, "python", server.address):
        exec(block, names)
    assert not names["session"].info().tape_ids
    names["client"].close()
