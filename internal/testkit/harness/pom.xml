<?xml version="1.0" encoding="UTF-8"?>
<!-- Names the jars of Java Paimon. setup.sh copies exactly these, with no transitive ones. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>paimonfs</groupId>
  <artifactId>harness</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <properties>
    <paimon.version>2.1.1</paimon.version>
    <hadoop.version>3.4.1</hadoop.version>
  </properties>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <configuration>
          <outputDirectory>${jars}</outputDirectory>
          <artifactItems>
            <artifactItem><groupId>org.apache.paimon</groupId><artifactId>paimon-bundle</artifactId><version>${paimon.version}</version></artifactItem>
            <artifactItem><groupId>org.xerial.snappy</groupId><artifactId>snappy-java</artifactId><version>1.1.10.8</version></artifactItem>
            <artifactItem><groupId>at.yawk.lz4</groupId><artifactId>lz4-java</artifactId><version>1.10.4</version></artifactItem>
            <artifactItem><groupId>org.tukaani</groupId><artifactId>xz</artifactId><version>1.9</version></artifactItem>
            <artifactItem><groupId>org.apache.hadoop</groupId><artifactId>hadoop-client-api</artifactId><version>${hadoop.version}</version></artifactItem>
            <artifactItem><groupId>org.apache.hadoop</groupId><artifactId>hadoop-client-runtime</artifactId><version>${hadoop.version}</version></artifactItem>
            <artifactItem><groupId>commons-logging</groupId><artifactId>commons-logging</artifactId><version>1.2</version></artifactItem>
            <artifactItem><groupId>org.slf4j</groupId><artifactId>slf4j-api</artifactId><version>1.7.36</version></artifactItem>
            <artifactItem><groupId>org.slf4j</groupId><artifactId>slf4j-nop</artifactId><version>1.7.36</version></artifactItem>
          </artifactItems>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
