from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from ways import api, streams


def lookup(query: str) -> str:
    """Look a query up."""
    return f"found {query}"


def build(responses, streaming):
    chat = ChatOpenAI(model="gpt-4.1", use_responses_api=responses, streaming=streaming).bind_tools([lookup])
    graph = StateGraph(MessagesState)
    graph.add_node("model", (lambda state: state["messages"]) | chat | (lambda reply: {"messages": [reply]}))
    graph.add_node("tools", ToolNode([lookup]))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return graph.compile()


graphs = {(index, stream): build(bool(index), stream) for index in (0, 1) for stream in (False, True)}


def answer(task, vars):
    return graphs[api(vars) % 2, streams(vars)].invoke({"messages": [task]})["messages"][-1].text


async def answer_async(task, vars):
    return (await graphs[api(vars) % 2, streams(vars)].ainvoke({"messages": [task]}))["messages"][-1].text
