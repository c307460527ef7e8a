"""A DBOS workflow that asks the binding `reviewer`: python dbos_review.py WORKFLOW_ID QUESTION

Kill it at any moment and run it again. DBOS repeats the step, and Relay does not repeat the send.
"""

import sys

from dbos import DBOS, SetWorkflowID

from model_relay import Client

relay = Client()


@DBOS.step()
def ask_reviewer(question: str) -> str:
    # The id names the step, so every run of the step finds the same exchange.
    return relay.ask("reviewer", question, id=f"{DBOS.workflow_id}:review").text


@DBOS.workflow()
def review(question: str) -> str:
    return ask_reviewer(question)


if __name__ == "__main__":
    workflow_id, question = sys.argv[1:]
    DBOS(config={"name": "review", "system_database_url": "sqlite:///review.sqlite"})
    DBOS.launch()
    with SetWorkflowID(workflow_id):
        print(DBOS.start_workflow(review, question).get_result())
    DBOS.destroy()
