"""Regret, the online gap and paired differences as the terminal shows them."""

from ..render.terminal import say, show_rows
from ..views import online
from ..views import ranking as pairs
from ..views.standings import Group


def show_online(group: Group) -> None:
    figures, standings = online.figures(group), online.measured(group)
    if standings:
        rows = [[one.solver, *(figure.text(one.mean(figure.value)) for figure in figures)] for one in standings]
        show_rows(["online solver", *(figure.heading for figure in figures)], rows)
        for line in online.notes(group):
            say(line)


def show_pairs(group: Group) -> None:
    figures, rows = pairs.differences(group), []
    for one in pairs.others(group):
        assert group.rival is not None
        found = [(figure, pairs.difference(one, figure)) for figure in figures]
        cells = [f"{figure.text(value)} {figure.interval(value)}".strip() for figure, value in found]
        rows.append([one.solver, *cells, "–".join(map(str, one.record_against(group.rival)))])
    if rows:
        show_rows([f"against {group.against}", *(figure.heading for figure in figures), "wins–ties–losses"], rows)
    if rows or (group.against and not group.rival):
        say(pairs.pairs_note(group))
