"""java_sources.py FOLDER COUNT writes classes with generics and lambdas, for a compiler to work on."""

import sys
from pathlib import Path

folder = Path(sys.argv[1])
folder.mkdir(parents=True)
for number in range(int(sys.argv[2])):
    (folder / f"Shelf{number}.java").write_text(f"""
import java.util.*;
import java.util.stream.*;

public class Shelf{number}<T extends Comparable<T>> {{
    public Map<Integer, List<String>> byLength(List<? extends T> items) {{
        return items.stream().sorted().map(item -> item + "{number}").filter(s -> !s.isEmpty())
            .collect(Collectors.groupingBy(String::length, TreeMap::new, Collectors.toList()));
    }}
}}
""")
