"""Small records, for tests of what stores and reads them."""

from decimal import Decimal

from storage.records import Action, Call, Run, Study, Tokens

TOKENS = Tokens(10, 900, 90, 50, cache_reported=True)


def a_run(run_id="run1", **fields):
    usual = {
        "task": "Find the price.",
        "model": "openai:gpt-6.1-sol",
        "policy": "keep-all",
        "created_at": 1_798_200_000.0,
        "status": "answered",
    }
    return Run(run_id, **usual | fields)


def save_step(writer, run, *, request=None, detail=None, page=None, screenshot=None, **fields):
    """One more call of the run, and an action if there is a `page`."""
    packer = writer.packer(run.id)
    usual = {"state": "done", "tokens": TOKENS, "cost": Decimal("0.01")}
    call = Call(run.id, run.calls + 1, run.created_at + run.calls, **usual | fields)
    call.request, call.detail = request and packer.put(request), detail and packer.put(detail)
    run.calls, run.tokens, run.cost = call.n, run.tokens + call.tokens, run.cost + call.cost
    writer.save(call)
    if page is not None:
        seen = (
            "http://shop.example/",
            page[:40],
            packer.put(page),
            screenshot and packer.put_bytes(screenshot),
        )
        writer.save(Action(run.id, call.n, 0, "click", '{"ref":"e1"}', "done", 0.5, *seen))
    writer.save(run)
    return call


def save_study(writer, study_id="study1", task="Find the price."):
    """Two policies, twice each. `tail` costs a third and finds both facts; its first attempt was cut off."""
    settings = {
        "task": task,
        "models": [{"name": "openai:gpt-6.1-sol"}],
        "policies": ["baseline", "tail"],
        "repeats": 2,
    }
    reference = {"columns": ["Title", "Price"], "items": [["Dune", "51.77"]]}
    writer.save(Study(study_id, "Prices", 1.0, {"settings": settings, "reference": reference}))
    attempts = [
        ("baseline", 1, 3, "Dune"),
        ("baseline", 2, 3, "Dune"),
        ("tail", 1, 0, None),
        ("tail", 1, 1, "Dune: £51.77"),
        ("tail", 2, 1, "Dune: £51.77"),
    ]
    for n, (policy, repeat, calls, answer) in enumerate(attempts):
        run = a_run(f"try{n}-{study_id}", policy=policy, answer=answer, simulated=True, created_at=2.0 + n)
        run.status = "answered" if answer else "interrupted"
        run.study_id, run.study_cell = study_id, f"{run.model}/{policy}/480000/{repeat}"
        writer.save(run)
        for _ in range(calls):
            save_step(writer, run, request={"input": [{"role": "user", "content": task}]}, page="Dune £51.77")
