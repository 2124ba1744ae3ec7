"""Generated conversations of an agent that calls tools."""

import json


def conversation(number, tools):
    """One round for each tool: a question, the call, its result and a reply. With no tool it is one exchange."""
    messages = [{"role": "system", "content": "You look after orders."}]
    for turn, tool in enumerate(tools or [None]):
        order = 100 * number + turn
        messages.append({"role": "user", "content": f"What about order {order}?"})
        if tool:
            function = {"name": tool, "arguments": json.dumps({"order": order})}
            call = {"id": f"call_{order}", "type": "function", "function": function}
            messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps({"done": order})})
        messages.append({"role": "assistant", "content": f"Order {order} is seen to."})
    return messages


def logs(count, rounds):
    """Every third round is a refund, and only the first two conversations end by closing an account."""
    usual = ["refund" if turn % 3 == 2 else "find_order" for turn in range(rounds)]
    return [
        {"id": f"c{number}", "input": conversation(10 * number, usual + ["close_account"] * (number < 2))}
        for number in range(count)
    ]
