# Every opcode of dex debug info, in direct and virtual methods, after fields.
.class public Lcom/example/Demo$Inner;
.super Ljava/lang/Object;
.source "Demo.java"

.field static count:I
.field name:Ljava/lang/String;

.method public static outer(I)I
    .registers 3
    .param p0, "rounds"
    .prologue
    .line 10
    const/4 v0, 0x0
    .local v0, "sum":I
    .line 11
    invoke-static {p0}, Lcom/example/Demo$Inner;->inner(I)I
    move-result v0
    .end local v0
    .line 400
    add-int/lit8 v0, v0, 0x1
    .restart local v0
    .line 7
    .epilogue
    return v0
.end method

.method public static inner(I)I
    .registers 5
    .line 20
    const/4 v0, 0x0
    .local v0, "items":Ljava/util/List;, "Ljava/util/List<Ljava/lang/String;>;"
    const-wide v1, 0x123456789abL
    const-wide v1, 0x123456789abL
    const-wide v1, 0x123456789abL
    const-wide v1, 0x123456789abL
    .line 21
    add-int/lit8 p0, p0, 0x1
    .source "Inlined.kt"
    .line 90
    return p0
.end method

.method public native elsewhere()V
.end method

.method public withoutLines()V
    .registers 1
    return-void
.end method

.method public größe()I
    .registers 2
    .line 30
    const/4 v0, 0x1
    return v0
.end method
