%% outer > middle > leaf. The additions keep the calls from being tail calls.
-module(chain).
-export([main/0, brief_calls/0]).

leaf(0, Sum) -> Sum;
leaf(N, Sum) -> leaf(N - 1, (Sum + N) band 65535).

middle(N) -> leaf(N, 0) + 1.

outer(N) -> middle(N) + 1.

loop(N) ->
    outer(N),
    loop(N).

main() ->
    io:format("ready~n"),
    loop(3000).

%% Nearly all of the time goes to entering and leaving functions.
brief_calls() ->
    io:format("ready~n"),
    loop(0).
