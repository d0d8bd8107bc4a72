"""Whether a call may go out: the one check before every call, the agent's own or a proxied one."""

from bisect import bisect
from dataclasses import replace
from decimal import Decimal

from agent_core.runs import limits
from agent_core.runs.limits import Amount, Limit
from agent_core.runs.state import RunState
from agent_core.runs.stops import Stop, Stopped
from agent_core.runs.worst_case import TotalCap, WorstCase
from storage.records import Run

LEAST_OUTPUT = 256  # a smaller allowance buys nothing
ANSWER_OUTPUT = 1024  # held back for the answer so far
STEP_GROWTH = 4000  # tokens by which the next prompt is assumed to be longer


class NoRoom(Stopped):
    """`call` is the smallest that was tried."""

    def __init__(self, limit: Limit, amount: Amount | float, used: Amount, call: WorstCase) -> None:
        super().__init__(limit.stop(amount))
        self.limit, self.amount, self.used, self.call = limit, amount, used, call


async def admit(state: RunState, call: WorstCase, least_output: int = LEAST_OUTPUT) -> WorstCase:
    """Give the call with as much of its output as fits every limit, once the calls in flight leave room.

    Raises `NoRoom` if not even `least_output` fits. Enter the call in the ledger before the next `await`.
    """
    daily = state.total.daily if limits.DAILY in _in_force(state, call) else None
    while True:
        if daily:
            await daily.refresh()
        state.raise_if_stopped()
        fitted = call
        in_force = _in_force(state, call).items()
        for limit, amount in in_force:
            fitted = _fitted(fitted, limit, amount, _used_by_ended_calls(limit, state), least_output)
        for limit, amount in in_force if call.unbounded else ():
            fitted = _bounded(fitted, limit, amount, _used_by_ended_calls(limit, state))
        fitted = replace(fitted, prompt=fitted.prompt + fitted.unbounded, unbounded=0)
        if full := _limits_to_wait_for(state, fitted):
            state.doing(f"waiting for room under {next(iter(full.values()))}")
            await state.total.changed()
        elif daily is None:
            return fitted
        else:
            async with daily.reserving(fitted.cost) as is_reserved:
                state.raise_if_stopped()
                # Other calls of this process may have gone out meanwhile.
                if is_reserved and _limits_to_wait_for(state, fitted).keys() <= {limits.DAILY}:
                    return fitted


def limit_without_room(run: Run, call: WorstCase) -> str | None:
    """For a run that has stopped: the limit, in words, that would stop it again at once."""
    alone = TotalCap(None)
    for limit, amount in limits.in_force(run, alone):
        is_unchanged = limit.reason.stopped(run) and limit.stop(amount).limit == run.stop_limit
        if is_unchanged or _is_over(call, limit, amount, limit.used(run, alone)):
            return limit.template.format(amount)
    return None


def last_call_stop(state: RunState, call: WorstCase) -> Stop | None:
    """The limit that might not allow another call after this one, if there is one."""
    run, prompt = state.run, call.prompt
    answer = replace(call, prompt=prompt + min(STEP_GROWTH, prompt // 2), output=ANSWER_OUTPUT)
    for limit, amount in _in_force(state, call).items():
        used = _used_by_ended_calls(limit, state)
        needed = limit.of_call(call.with_output(LEAST_OUTPUT)) + limit.of_call(answer)
        if limit.is_shared:
            needed *= max(1, state.total.sharers)
        if limit is limits.TIME and run.calls:
            needed = Decimal(3 * used) / run.calls  # an answer takes longer than a step
        if used + needed > amount:
            return limit.stop(amount)
    return None


def _in_force(state: RunState, call: WorstCase) -> dict[Limit, Amount | float]:
    """A model that costs nothing is not held up by what others have spent today."""
    in_force = limits.in_force(state.run, state.total)
    return {limit: amount for limit, amount in in_force if call.cost or limit is not limits.DAILY}


def _limits_to_wait_for(state: RunState, call: WorstCase) -> dict[Limit, str]:
    """Those that have no room for the call beside the calls in flight, each in words."""
    return {
        limit: limit.template.format(amount)
        for limit, amount in _in_force(state, call).items()
        if state.used(limit) + limit.of_call(call) > amount
    }


def _used_by_ended_calls(limit: Limit, state: RunState) -> Amount:
    if limit is limits.DAILY and state.total.daily:
        today = state.total.daily.today
        return today.spent + min(today.in_flight, sum(call.cost for call in state.total.deferred))
    in_flight = state.total.in_flight if limit.is_shared else state.in_flight
    return state.used(limit) - sum(map(limit.of_call, in_flight))


def _is_over(call: WorstCase, limit: Limit, amount: Amount | float, used: Amount) -> bool:
    return used >= amount or used + limit.of_call(call) > amount


def _fitted(
    call: WorstCase, limit: Limit, amount: Amount | float, used: Amount, least_output: int
) -> WorstCase:
    def is_over(output: int) -> bool:
        return _is_over(call.with_output(output), limit, amount, used)

    if not is_over(call.output):
        return call
    if is_over(least := min(least_output, call.output)):
        raise NoRoom(limit, amount, used, call.with_output(least))
    output = bisect(range(call.output), False, key=is_over) - 1
    return replace(call, output=output, lowered_by=limit.stop(amount))


def _bounded(call: WorstCase, limit: Limit, amount: Amount | float, used: Amount) -> WorstCase:
    """A prompt of unknown size reserves all that is left, so that no other call goes out beside it."""

    def is_over(more: int) -> bool:
        return _is_over(replace(call, prompt=call.prompt + more), limit, amount, used)

    return replace(call, unbounded=bisect(range(call.unbounded + 1), False, key=is_over) - 1)
