"""Prints benchmark rows as the Markdown table that the docs use."""


def show(rows: list[dict]) -> None:
    print("| measure | socialrl | peer | ratio | note |\n| --- | --- | --- | --- | --- |")
    for row in rows:
        ours, peer, unit = row["ours"], row.get("peer"), row["unit"]
        beside = ("", "") if peer is None else (f"{peer:.4g} {unit}", f"{peer / ours:.1f}x")
        cells = (row["measure"], f"{ours:.4g} {unit}", *beside, row.get("note", ""))
        print("| " + " | ".join(cells) + " |", flush=True)
