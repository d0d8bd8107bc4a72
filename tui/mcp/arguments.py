"""Arguments that several tools take. The SDK checks their bounds and shows them to the client."""

from typing import Annotated

from pydantic import Field

from agent_core.analysis.search import LONGEST_SEARCH

RunId = Annotated[str, Field(max_length=100, description="A run's id, or the start of it.")]
StudyId = Annotated[str, Field(max_length=100, description="A study's id, or the start of it.")]
CallNumber = Annotated[int, Field(ge=0, le=10**9, description="Calls are counted from 1.")]
Search = Annotated[str, Field(max_length=LONGEST_SEARCH)]
Offset = Annotated[int, Field(ge=0, le=10**12, description="The previous reply's next_offset.")]
Limit = Annotated[int, Field(ge=1, le=100, description="A reply holds fewer if these would not fit.")]
